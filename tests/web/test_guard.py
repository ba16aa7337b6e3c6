"""These requests go to the application in this process. The foreign names are only header text."""

import pytest

from detector.web import guard
from tests.web.support import opened


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8470"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_are_refused(folder, tab, headers):
    assert tab.http.get("/api/overview", headers=headers).status_code == 403
    assert tab.http.get("/", headers=headers).status_code == 403
    assert (
        tab.http.put("/api/labels", json=tab.change("00.png", done=True), headers=headers).status_code == 403
    )
    assert not (folder / "workbench.json").exists()


def test_its_own_page_a_tunnel_and_a_link_are_let_in(tab):
    assert tab.http.get(
        "/api/news", headers={"Host": "localhost:9", "Origin": "http://localhost:9"}
    ).is_success
    page = tab.http.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert page.is_success and "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_no_file_outside_the_folder_is_served(folder, truth):
    outside = folder.parent / "outside"
    outside.mkdir()
    (folder / "02.png").rename(outside / "private.png")
    (folder / "link.png").symlink_to(outside / "private.png")
    (folder / "linked").symlink_to(outside)
    (folder / "workbench.safetensors").symlink_to(outside / "private.png")
    (folder / "inside.png").symlink_to(folder / "00.png")
    with opened(folder) as tab:
        assert list(tab.ids) == ["00.png", "01.png", "inside.png"]
        assert "Left out link.png" in tab.overview["problems"][0] and len(tab.overview["problems"]) == 2
        (folder / "01.png").unlink()
        (folder / "01.png").symlink_to(outside / "private.png")
        swapped = f"/api/images/{tab.ids['01.png']}/picture"
        for path in (
            swapped,
            "/api/images/..%2Foutside%2Fprivate.png/picture",
            "/%2e%2e/server.py",
            "/api/model",
        ):
            assert tab.http.get(path).status_code == 404, path


def test_uploads_are_limited(folder, tab, monkeypatch):
    content = (folder / "00.png").read_bytes()
    monkeypatch.setattr(guard, "LARGEST_UPLOAD", len(content))
    statuses = [
        tab.http.post("/api/images?name=a.png", content=body).status_code
        for body in (content, content + b" ", iter([content]))
    ]
    assert statuses == [200, 413, 411]
