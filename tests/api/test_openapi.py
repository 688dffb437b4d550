"""The OpenAPI document and the server name the same routes."""

import json
import re

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


def operations(document):
    return [(method.upper(), path, one) for path, item in document["paths"].items() for method, one in item.items()]


def test_the_document_is_complete_in_itself(api):
    document = api.get("/openapi.json")

    assert document["openapi"].startswith("3.1")
    referred = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert referred <= set(document["components"]["schemas"])
    ids = [operation["operationId"] for *_, operation in operations(document)]
    assert len(ids) == len(set(ids))
    for _, path, operation in operations(document):
        in_path = [one["name"] for one in operation.get("parameters", []) if one["in"] == "path"]
        assert in_path == re.findall(r"\{(\w+)\}", path)
        if path.startswith("/api/"):
            assert "application/problem+json" in operation["responses"]["503"]["content"]


def test_each_path_serves_exactly_the_methods_that_the_document_lists(api):
    for path, item in api.get("/openapi.json")["paths"].items():
        allowed = api.request("TRACE", re.sub(r"\{\w+\}", "x", path)).headers["allow"].split(",")
        assert {method for method in METHODS if method in allowed} == {method.upper() for method in item}, path
