import pytest

from tests.api.calls import call, problem

FOREIGN = {"Host": "controller.test"}


@pytest.mark.parametrize(
    ("path", "media_type"),
    [("/", "text/html"), ("/page/main.js", "text/javascript"), ("/page/frame.css", "text/css")],
)
def test_the_pages_files_need_no_token_and_allow_no_inline_script(unchanging, path, media_type):
    response = call(unchanging, "GET", path, token=False, headers=FOREIGN)
    assert response.status == 200
    assert response.getheader("Content-Type") == f"{media_type}; charset=utf-8"
    policy = response.getheader("Content-Security-Policy")
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy


def test_what_the_page_reads_still_needs_the_token(unchanging):
    for path in ("/v1/watch", "/v1/nodes/node-1/tables"):
        problem(call(unchanging, "GET", path, token=False, headers=FOREIGN), 403)


@pytest.mark.parametrize("name", ["missing.js", "..", "../page.py", "..%2Fpage.py", "%00"])
def test_no_other_file_is_served(unchanging, name):
    problem(call(unchanging, "GET", f"/page/{name}"), 404)
