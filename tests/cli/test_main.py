from harness import skid


def test_version():
    assert skid("version").stdout.startswith("skid version 0.")
    assert skid("--version").stdout == skid("-v").stdout == skid("version").stdout


def test_unknown_command_is_a_usage_error():
    assert "no command 'frobnicate'" in skid("frobnicate", status=2).stderr
