import multiprocessing
from types import SimpleNamespace

import pytest

from detector.web import jobs, share, work
from tests.web import support


def test_training_needs_a_done_image(tab):
    tab.save("00.png", boxes=[support.box([1, 1, 30, 30])])
    assert "mark them as done" in tab.http.post("/api/train", json={}).json()["error"]


def test_labelling_goes_on_during_a_job_and_cancelling_ends_it(tab, truth, monkeypatch):
    monkeypatch.setattr(work, "train_model", support.work_for_ever)
    tab.finish(truth)
    others = set(multiprocessing.active_children())
    tab.http.post("/api/train", json={})
    support.wait_until(lambda: tab.job()["share"])
    assert (tab.job()["phase"], tab.job()["share"]) == ("waiting", 1 / 3)
    assert tab.save("00.png", boxes=[]).is_success
    assert "still running" in tab.http.post("/api/compare", json={}).json()["error"]

    assert tab.http.delete("/api/job").json()["state"] == "cancelled"
    assert set(multiprocessing.active_children()) <= others
    assert tab.http.get("/api/model").status_code == 404


@pytest.mark.parametrize(("job", "said"), [(support.refuse, "Too few"), (support.crash, "status 9")])
def test_a_failed_job_says_why(tab, truth, monkeypatch, job, said):
    monkeypatch.setattr(work, "train_model", job)
    tab.finish(truth)
    tab.http.post("/api/train", json={})
    assert tab.ended_job()["state"] == "failed" and said in tab.job()["error"]


def test_phases_become_one_share_that_learns_their_lengths(monkeypatch):
    now = [0]
    monkeypatch.setattr(share, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def run():
        shares = []
        with share.Share(
            lambda _, done, total: shares.append(done / total), "two phases", 2, 0.2, 1
        ) as report:
            for phase, seconds in (("short", 100), ("long", 300)):
                report(phase, 0, 7)
                now[0] += seconds
                report(phase, 7, 7)
        return shares

    assert (run(), run()) == ([0.2, 0.6, 0.6, 1], [0.2, 0.4, 0.4, 1])
    shares = []
    share.Share(lambda _, done, total: shares.append(done / total), "any", 8, 0, 1)("Training", 1, 2)
    assert shares == [0.5]
    assert (jobs.seconds_left(10, 0.25, 0.5), jobs.seconds_left(10, 0, 0.001)) == (20, None)


def test_a_job_that_is_cancelled_while_it_scores_leaves_no_model(instant_training, tab, truth, monkeypatch):
    monkeypatch.setattr(work, "train_model", support.train_and_wait)
    tab.finish(truth)
    tab.http.post("/api/train", json={})
    support.wait_until(lambda: tab.job().get("phase") == "waiting")
    assert tab.http.delete("/api/job").json()["state"] == "cancelled"
    assert tab.kept_models() == {} and tab.http.get("/api/model").status_code == 404
