"""A dark and a light theme, in the scene's colours."""

from textual.theme import Theme

DARK = Theme(
    name="hexa-dark",
    primary="#5aa9ff",
    secondary="#c98bff",
    accent="#c98bff",
    success="#2ee6b0",
    warning="#f2c14e",
    error="#ff6b3d",
    foreground="#dde2ea",
    background="#10131a",
    surface="#181c26",
    panel="#222838",
    variables={"footer-key-foreground": "#5aa9ff", "footer-background": "#181c26"},
)
LIGHT = Theme(
    name="hexa-light",
    dark=False,
    primary="#1560d4",
    secondary="#8a35c9",
    accent="#8a35c9",
    success="#008f6b",
    warning="#b07800",
    error="#d9430d",
    foreground="#1d2330",
    background="#fbfbf8",
    surface="#f0f1ee",
    panel="#e0e3e6",
    variables={"footer-key-foreground": "#1560d4", "footer-background": "#f0f1ee"},
)
