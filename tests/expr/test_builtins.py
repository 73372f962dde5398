"""The analysis and the engine define each global variable that expr/builtins.py declares."""

import json

import pytest
from click.testing import CliRunner

from flowops.cli.main import main
from flowops.expr.builtins import GLOBAL_NAMES


@pytest.mark.parametrize("name", sorted(GLOBAL_NAMES - {"secrets"}))  # only a connection may read `secrets`
def test_global_variable_has_a_value(tmp_path, name):
    flow = {"triggers": [{"name": "Read"}], "returns": [f"{{{{ {name} | to_json }}}}"]}
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows/read.yaml").write_text(json.dumps(flow))
    result = CliRunner().invoke(main, ["-C", str(tmp_path), "run", "read"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout) is not None
