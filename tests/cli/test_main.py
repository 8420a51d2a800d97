from harness import skid


def test_version():
    assert skid("--version").stdout.startswith("skid 0.")


def test_unknown_command_is_a_usage_error():
    assert "no command 'frobnicate'" in skid("frobnicate", status=2).stderr
