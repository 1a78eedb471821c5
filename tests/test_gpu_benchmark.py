from click.testing import CliRunner

from benchmarks import gpu


def test_prediction_is_measured_on_a_cpu_at_a_tiny_size():
    arguments = ["--device", "cpu", "--tiny", "--only", "prediction"]
    lines = CliRunner().invoke(gpu.main, arguments, catch_exceptions=False).stdout.splitlines()
    names = ["Python's share", "Extractor", "generate", "generate", "Workers"]
    assert [line.split(",")[0] for line in lines[1:]] == names
    assert all(" sentences/s" in line for line in lines[2:])
