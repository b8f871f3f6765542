from tests.runner import fuzzing


def test_a_short_seeded_run_of_each_target_finds_nothing(program, tmp_path):
    program("clang")
    fuzzing.build_targets(tmp_path)
    for target in fuzzing.TARGETS:
        result = fuzzing.fuzz(tmp_path, target, "-seed=1", "-runs=5000")
        assert result.returncode == 0, result.stderr[-6000:]
        assert "Done 5000 runs" in result.stderr
