from training.thesis_machines import experiments, report
from training.thesis_machines.sets import Split


def test_the_recipe_tabulates_and_plots(blobs, tmp_path):
    splits = [Split(*blobs(20, gap=4), *blobs(20, gap=4, seed=1))]
    sweeps = {"blobs": experiments.sweep_widths(splits)}
    large = {"heart": {"SVM": [15, 17], "VCC": [30, 32], "ACC": [15, 17]}}
    tables = report.tables(large, {"thyroid": {"SVM": [4.0]}}, sweeps)
    assert "| heart | 16.0 ± 1.4 | 15.4 ± 3 | 31.0 ± 1.4 (outside) |" in tables["large"]
    assert "4.0 (5.1)" in tables["small"]
    assert min(sweeps["blobs"]["SVM free 0.5 test"][0]) < 10
    report.plot_claims(sweeps, tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 3
