from html import escape

from jumar.bundle import Bundle
from jumar.core.words import in_words
from jumar.ledger.events import Decision
from jumar.player import latest_episodes
from jumar.report.breeding import Breeding
from jumar.report.lineage import Lineage
from jumar.report.tally import Tally

MOST_ROWS = 2000
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<style>body {{font-family: system-ui; margin: 2rem}} pre {{white-space: pre-wrap}}
td, th {{text-align: left; vertical-align: top; padding-right: 1rem}}</style>
<h1>{title}</h1>
<pre>{summary}</pre>
<h2>Episodes that did not pass</h2>
<p>The first {most:,}, at most. <code>episodes.parquet</code> has them all.</p>
<table><tr><th>Episode<th>Score<th>Reason
{rows}
</table>
</html>
"""


def page(bundle: Bundle) -> str:
    """A bundle's `report.html`."""
    ledger = bundle.ledger
    if ledger.start.command == "evolve":
        lineage = Lineage(ledger)
        lines = [*lineage.closing(), *map(lineage.describe, lineage.history)]
    elif ledger.start.command == "seeds":
        lines = list(map(Breeding(ledger).describe, Breeding(ledger).history))
    elif ledger.start.command != "run":
        lines = [f"{check}: {in_words(v)}" for d in ledger.all(Decision) for check, v in d.verdicts.items()]
    else:
        lines = Tally(ledger).lines()
    missed = [episode for episode in latest_episodes(ledger).values() if episode.score != 1][:MOST_ROWS]
    cells = ((e.slot, "none" if e.score is None else e.score, e.grade.reason) for e in missed)
    rows = "\n".join("<tr>" + "".join(f"<td>{escape(str(cell))}" for cell in row) for row in cells)
    title = f"jumar {ledger.start.command}: {ledger.start.suite}"
    return PAGE.format(title=escape(title), summary=escape("\n\n".join(lines)), most=MOST_ROWS, rows=rows)
