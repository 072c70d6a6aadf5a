"""Schemathesis makes requests from the service's own OpenAPI reference."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

import nextpick
from nextpick.serving import service

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.mark.parametrize("folder", ["piagnn_folder", "larc_folder"])
def test_every_answer_is_one_that_the_reference_describes(serve, request, folder, monkeypatch):
    monkeypatch.setattr(service, "LISTS_WRITTEN_SECONDS", 0)
    client, answered = serve(nextpick.load(request.getfixturevalue(folder))), set()
    reference = schemathesis.openapi.from_dict(client.get("/openapi.json").json())

    for operation in (found.ok() for found in reference.get_all_operations()):

        @given(operation.as_strategy())
        @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        def check(case):
            body = {"json": case.body} if case.media_type else {}
            response = client.request(case.method, case.formatted_path, params=case.query, **body)
            case.validate_response(response, checks=CHECKS)
            answered.add((case.path, response.status_code))

        check()
    assert {("/recommend", 200), ("/similar", 422), ("/users/{user}", 200)} <= answered
