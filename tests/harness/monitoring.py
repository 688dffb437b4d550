"""What a server reports about itself."""

from prometheus_client.parser import text_string_to_metric_families

from .client import Client, Json


class Scrape:
    """One reading of `/metrics`. Names are given without `baton_`."""

    def __init__(self, api: Client) -> None:
        response = api.request("GET", "/metrics")
        assert (response.status_code, response.headers["content-type"].split(";")[0]) == (200, "text/plain")
        self.text = response.text
        self.samples = [sample for family in text_string_to_metric_families(self.text) for sample in family.samples]

    def all(self, name: str, **labels: str) -> list[float]:
        named = (sample for sample in self.samples if sample.name == f"baton_{name}")
        return [sample.value for sample in named if sample.labels.items() >= labels.items()]

    def __call__(self, name: str, **labels: str) -> float:
        [value] = self.all(name, **labels)
        return value


def failures(api: Client) -> list[Json]:
    """The background tasks that keep failing, on all nodes."""
    return [failure for node in api.get("nodes")["items"] for failure in node["failures"]]
