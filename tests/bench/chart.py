"""The comparisons with peers as bars, in SVG. Each workload has its own scale."""

from statistics import median

from .rig import Figures

GROUPS = {
    "correlate: instances a second": {
        "Baton": "correlate",
        "Baton, over SOAP": "SOAP correlate",
        "Restate": "Restate correlate",
        "DBOS": "DBOS correlate",
    },
    "straight: instances a second": {
        "Baton": "straight",
        "Baton, over SOAP": "SOAP straight",
        "Restate": "Restate straight",
        "DBOS": "DBOS straight",
    },
    "queue: messages a second": {"Baton": "queue", "RabbitMQ": "RabbitMQ", "ActiveMQ": "ActiveMQ"},
}
LEFT, LONGEST, ROW = 140, 420, 24


def chart(rounds: list[Figures]) -> str:
    parts, top = [], 8
    for title, bars in GROUPS.items():
        found = {name: [one[f"{run}: rate"] for one in rounds if f"{run}: rate" in one] for name, run in bars.items()}
        rates = {name: median(values) for name, values in found.items() if values}
        parts.append(f'<text x="12" y="{(top := top + ROW) - 8}" font-weight="bold">{title}</text>')
        for name, rate in rates.items():
            width = round(LONGEST * rate / max(rates.values()))
            colour = "#3558d4" if name.startswith("Baton") else "#9aa1ad"
            parts += [
                f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{name}</text>',
                f'<rect x="{LEFT}" y="{top}" width="{width}" height="18" fill="{colour}"/>',
                f'<text x="{LEFT + width + 6}" y="{top + 13}">{rate:,.0f}</text>',
            ]
            top += ROW
        top += 8
    size = f'width="{LEFT + LONGEST + 70}" height="{top}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
