"""Steers schemathesis's requests towards what exists, so that it also sees the answers that are not 404.

`KNOWN` maps a path's first segments to the names or ids that the server has under them.
"""

import json
import os
import re
import zlib

import schemathesis

KNOWN: dict[str, list[str]] = json.loads(os.environ["KNOWN"])


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: object) -> None:
    dice = zlib.crc32(repr((case.path_parameters, case.query, case.body)).encode())
    for name in case.path_parameters or {}:
        known = KNOWN.get(case.path.partition(f"/{{{name}}}")[0].rpartition("/")[2])
        if known and dice % 4:
            case.path_parameters[name] = known[dice // 4 % len(known)]
    if any(parameter.name == "wait" for parameter in case.operation.query):
        case.query = {"wait": "10ms", **(case.query or {})}


@schemathesis.check
def no_soap_server_fault(
    context: schemathesis.CheckContext, response: schemathesis.Response, case: schemathesis.Case
) -> None:
    if case.path.startswith("/soap/") and response.status_code == 500:
        assert re.search("<faultcode>soap:(Client|VersionMismatch)<", response.text), response.text
