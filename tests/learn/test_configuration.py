"""YAML as people type it works, and a mistake is found by its line."""

import re

import pytest

from plait.cli import main

CLEAN = """\
general:
  report_frequency: 1000000
  verbose: true
model:
  type: mlp
  parameters:
    layer_sizes: [4, 8, 2]
loss:
  type: mse
optimizer:
  type: adam
  parameters:
    learning_rate: 0.002
lr_scheduler:
  type: cosine_annealing
  parameters:
    T_max: 100
"""


@pytest.fixture
def check(tmp_path, capsys):
    """What `plait check` prints: the settings, or else the complaint."""

    def run(text, status=0):
        file = tmp_path / "run.yaml"
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        assert main(["check", str(file)]) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    return run


def test_defaults_are_filled_in_and_the_result_is_a_configuration(check):
    resolved = check(CLEAN)
    for line in ("    beta2: 0.999\n", "    activation: relu\n", "  report_frequency: 1000000\n"):
        assert line in resolved
    assert check(resolved) == resolved
    scaled = check(CLEAN + "scaling:\n  input: [null, {mean: [1, 2]}]\n  output: {std: 3}\n")
    assert check(scaled) == scaled


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        *(("1000000", form) for form in ("1e6", "1E+6", "1_000_000", "1000000.0", "'1000000'")),
        *(("0.002", form) for form in ("2e-3", ".002", "2.d-3", "+2.0E-03  # tuned")),
        *(("true", form) for form in ("True", "yes", "ON", "1", "2", ".true.")),
        ("\n", "\r\n"),
        ("\n", "  \n\n"),
        ("general:", "\ufeff---\ngeneral:"),
        ("type: mse", "type: MSE\n  parameters:"),
        ("type: adam", "type: A dam"),
        ("T_max", "t_max"),
        (" [4, 8, 2]", "\n      - 4\n      - 8\n      - 2"),
        ("    T_max: 100", "    <<: {T_max: 100}"),
    ],
)
def test_other_spellings_mean_the_same(check, clean, typed):
    assert check(CLEAN.replace(clean, typed)) == check(CLEAN)


def test_utf_16_is_read(check):
    assert check(CLEAN.encode("utf-16")) == check(CLEAN)


@pytest.mark.parametrize(
    ("clean", "typed", "line", "words"),
    [
        ("optimizer:", "optimiser:", 10, "unknown section 'optimiser'; did you mean 'optimizer'"),
        ("  parameters:\n    learn", "  paramters:\n    learn", 12, "did you mean 'parameters'"),
        ("learning_rate", "lr", 13, "did you mean 'learning_rate'"),
        ("T_max", "T_mx", 17, "did you mean 'T_max'"),
        ("adam", "adma", 11, "did you mean 'adam'"),
        ("T_max: 100", "T_max: 100\n    t_max: 5", 18, "repeated; it first stands on line 17"),
        ("loss:", "loss: {type: l1}\nloss:", 9, "repeated; it first stands on line 8"),
        ("T_max: 100", "eta_min: 0", 16, "T_max is required"),
        ("T_max: 100", "T_max: 1.5", 17, "a whole number"),
        ("T_max: 100", "T_max: 0", 17, "at least 1"),
        ("0.002", "-1", 13, "at least 0"),
        ("0.002", "0,002", 13, "decimals with a point"),
        ("0.002", ".nan", 13, "must be a number"),
        ("0.002", "", 13, "has no value"),
        ("true", "maybe", 3, "true or false"),
        ("[4, 8, 2]", "[4]", 7, "at least 2"),
        ("[4, 8, 2]", "4, 8, 2", 7, "[brackets]"),
        ("  type: mse", "  type:mse", 8, "a space after the colon"),
        ("    T_max", "\tT_max", 17, "indented with a tab"),
        ("type: mse", "type:\xa0mse", 9, "no-break space"),
        ("\n", "\r", 1, "bare carriage return"),
        ("general:", "```yaml\ngeneral:", 1, "fence of Markdown"),
        ("loss:", "---\nloss:", 9, "a second document"),
    ],
)
def test_a_mistake_is_found(check, clean, typed, line, words):
    complaint = check(CLEAN.replace(clean, typed), 1)
    assert re.search(f"run.yaml:{line}: .*{re.escape(words)}", complaint), complaint


def test_what_is_no_configuration_is_refused(check):
    assert "model is required" in check("", 1)
    assert "limit of 4 MiB" in check("#" * 5_000_000, 1)
    assert "run.yaml" in check("[" * 100_000, 1)
    assert "run.yaml" in check(bytes(range(256)), 1)
    doubling = "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
    assert "unknown section" in check("a0: &a0 [1]\n" + doubling, 1)
