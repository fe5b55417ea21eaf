"""The subcommands of hexa-lab bank."""

from hexa_tui.cli import exchange, own_agents, sweep
from hexa_tui.cli.banks import app, transfer

app.command()(transfer)
app.command()(own_agents.learn)
app.command()(sweep.ablate)
app.command("import")(exchange.import_bank)
app.command("export")(exchange.export_bank)
