"""Today's server, started on the history that a release's server left."""

import pytest

from tests.released import observing
from tests.released.comparing import OF_THE_MOMENT, PROSE, assert_kept, assert_same_shape
from tests.released.forge import upgraded_server
from tests.released.releases import RELEASES, each_case, restored

pytestmark = pytest.mark.xdist_group("released")

_REQUESTS = "SELECT id, verb, phase, pipeline FROM requests"


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def server(release, tmp_path_factory):
    with restored(release, tmp_path_factory.mktemp("released")) as checkout:
        before = checkout.sql(_REQUESTS)
        with upgraded_server(release, checkout) as server:
            server.requests_before = before
            yield server


def test_the_openapi_document_is_kept_and_no_new_parameter_is_required(release, server):
    pinned, now = release.pinned("openapi"), observing.openapi(server)
    for path in ("waivers", "tests"):  # 0.1.0 refused a search for a long id
        pinned["paths"][f"/api/v1/{path}"]["get"]["parameters"]["q"]["schema"]["maxLength"] = 16_000
    assert_kept(pinned, now, unordered=r"\.(enum|required|security)$")
    for path, operations in pinned["paths"].items():
        for method, old in operations.items():
            parameters = now["paths"][path][method]["parameters"]
            assert [name for name in parameters.keys() - old["parameters"] if parameters[name]["required"]] == [], path


@each_case("routes", indirect=["release"])
def test_each_route_gives_the_same_answer(case, server):
    now = {"route": case["route"]} | observing.page(server, case["route"])
    # The sentences on a pipeline's page were stored with it, so they have to come back whole.
    is_stored = case["route"].startswith("GET /api/v1/pipelines")
    varies = rf"{PROSE}|{OF_THE_MOMENT}|^\.json\.detail$" + (r"|^\.json\.time$" * case["route"].endswith("/overview"))
    assert_kept(case, now, unpinned=None if is_stored else varies, extendable=r"^\.columns$")
    assert_same_shape(case, now)


def test_the_bot_remembers_what_it_has_said_and_done(server):
    """It finds its old comments and edits them. It adds no comment or status, and starts no job."""
    assert server.checkout.sql("SELECT name FROM lanes WHERE failures > 0") == []
    assert {write.split()[0] for write in server.forge_writes} == {"PATCH"}, server.forge_writes
    assert server.checkout.sql(_REQUESTS) == server.requests_before


@each_case("replies", indirect=["release"])
def test_a_stored_request_gives_the_same_comment_and_status(case, server):
    (row,) = server.checkout.sql(f"SELECT * FROM requests WHERE id = {case['id']}")
    assert {"id": row["id"]} | observing.comment_and_status(row) == case
