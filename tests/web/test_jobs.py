import multiprocessing

import pytest

from detector.web import work
from tests.web import support


def test_training_needs_a_done_image(tab):
    tab.save("00.png", boxes=[support.box([1, 1, 30, 30])])
    assert "mark them as done" in tab.http.post("/api/train", json={}).json()["error"]


def test_labelling_goes_on_during_a_job_and_cancelling_ends_it(tab, truth, monkeypatch):
    monkeypatch.setattr(work, "train_model", support.work_for_ever)
    tab.finish(truth)
    others = set(multiprocessing.active_children())
    tab.http.post("/api/train", json={})
    support.wait_until(lambda: tab.job()["phases"])
    assert (tab.job()["phases"], tab.job()["done"], tab.job()["total"]) == (["waiting"], 1, 3)
    assert tab.save("00.png", boxes=[]).is_success
    assert "still running" in tab.http.post("/api/compare", json={}).json()["error"]

    assert tab.http.delete("/api/job").json()["job"]["state"] == "cancelled"
    assert set(multiprocessing.active_children()) <= others
    assert tab.http.get("/api/model").status_code == 404


@pytest.mark.parametrize(("job", "said"), [(support.refuse, "Too few"), (support.crash, "status 9")])
def test_a_failed_job_says_why(tab, truth, monkeypatch, job, said):
    monkeypatch.setattr(work, "train_model", job)
    tab.finish(truth)
    tab.http.post("/api/train", json={})
    assert tab.ended_job()["state"] == "failed" and said in tab.job()["error"]


def test_a_comparison_gives_a_report(folder):
    truth = support.write_scenes(folder, 8)
    with support.opened(folder) as tab:
        tab.finish(truth)
        tab.http.post("/api/compare", json={"features": "pixels"})
        assert tab.ended_job()["state"] == "finished"
        report = tab.http.get("/api/report")
    assert "--features pixels" in report.text and "sandbox" in report.headers["content-security-policy"]
