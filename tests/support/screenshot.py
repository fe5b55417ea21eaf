"""Turn a terminal's content into a PNG.

tmux capture-pane -e -p -N > screen.ansi
python -m tests.support.screenshot screen.ansi screen.png
"""

import sys
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.ansi import AnsiDecoder
from rich.cells import cell_len
from rich.color import blend_rgb
from rich.console import Console
from rich.terminal_theme import MONOKAI

WIDTH, HEIGHT = 12, 24
# Terminals draw these themselves, so that neighbouring cells join up.
QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
EIGHTHS = (
    {glyph: (0, 7 - n, 8, 8) for n, glyph in enumerate("▁▂▃▄▅▆▇")}
    | {glyph: (0, 0, n + 1, 8) for n, glyph in enumerate("▏▎▍▌▋▊▉")}
    | {"▔": (0, 0, 8, 1), "▕": (7, 0, 8, 8)}
)
BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


def screenshot(ansi, theme=MONOKAI):
    """The image of ANSI text; `theme` gives the terminal's default and named colours."""
    lines = list(AnsiDecoder().decode(ansi.removesuffix("\n")))
    size = WIDTH * max(line.cell_len for line in lines), HEIGHT * len(lines)
    image = Image.new("RGB", size, theme.background_color)
    console = Console()
    for row, line in enumerate(lines):
        column = 0
        for text, style, _ in line.render(console):
            style = style or console.get_style("none")
            ink, paper = _colors(style, theme)
            for glyph in text:
                cells = cell_len(glyph)
                box = column * WIDTH, row * HEIGHT, (column + cells) * WIDTH, (row + 1) * HEIGHT
                if cells:
                    image.paste(paper, box)
                    image.paste(ink, box, _mask(glyph, style.bold, style.italic, style.underline))
                column += cells
    return image


def _colors(style, theme):
    ink = style.color.get_truecolor(theme) if style.color else theme.foreground_color
    paper = style.bgcolor.get_truecolor(theme, False) if style.bgcolor else theme.background_color
    if style.reverse:
        ink, paper = paper, ink
    return blend_rgb(ink, paper, 0.4) if style.dim else ink, paper


@cache
def _mask(glyph, bold, italic, underline):
    zoom = 4
    width, height = WIDTH * cell_len(glyph) * zoom, HEIGHT * zoom
    mask = Image.new("L", (width, height))
    pen = ImageDraw.Draw(mask)

    def fill(*eighths):
        scales = (width, height, width, height)
        mask.paste(255, tuple(n * scale // 8 for n, scale in zip(eighths, scales, strict=True)))

    if "⠀" <= glyph <= "⣿":
        for bit, (x, y) in enumerate(BRAILLE_DOTS):
            if ord(glyph) >> bit & 1:
                pen.circle(((x + 0.5) * width / 2, (y + 0.5) * height / 4), width * 0.19, 255)
    elif glyph in QUADRANTS:
        for bit, (x, y) in enumerate(((0, 0), (4, 0), (0, 4), (4, 4))):
            if QUADRANTS.index(glyph) >> bit & 1:
                fill(x, y, x + 4, y + 4)
    elif glyph in EIGHTHS:
        fill(*EIGHTHS[glyph])
    else:
        face = "Bold" * bool(bold) + "Oblique" * bool(italic)
        if "─" <= glyph <= "╿":
            face = ""
        font = _font(f"DejaVuSansMono-{face}".removesuffix("-"), 20 * zoom)
        if bytes(font.getmask(glyph)) == bytes(font.getmask("\uffff")):
            font = _font("DejaVuSans", 16 * zoom)
        pen.text((width / 2, height * 0.79), glyph, 255, font, anchor="ms")
    if underline:
        pen.line((0, height * 0.9, width, height * 0.9), 255, zoom)
    return mask.reduce(zoom)


@cache
def _font(name, size):
    return ImageFont.truetype(f"{name}.ttf", size)


if __name__ == "__main__":
    source, target = sys.argv[1:]
    screenshot(Path(source).read_text(encoding="utf-8")).save(target)
