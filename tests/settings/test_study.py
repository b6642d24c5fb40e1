import numpy as np
import pytest

from dimred_dask import InputError, Study

CLEAN = 'data = "x.csv"\n[validation]\nouter = 4\n[methods."fisher+lda"]\nlda__reg = [1, inf]\n'


@pytest.fixture
def study(tmp_path):
    def study(text, **overrides):
        (tmp_path / "study.toml").write_bytes(text.encode())
        return Study.from_toml(tmp_path / "study.toml", **overrides)

    return study


def test_paths_are_relative_to_the_file_and_keywords_win(study, tmp_path):
    found = study(CLEAN, validation={"inner": 2}, methods="Fisher+LDA, pca")
    assert found.data == str(tmp_path / "x.csv")
    assert (found.validation.outer, found.validation.inner) == (4, 2)
    assert found.methods == {"fisher+lda": {"lda__reg": [1, float("inf")]}, "pca": {}}
    assert (
        Study.model_validate_json(found.model_dump_json())
        == found
        == study(found.to_toml(), out="dimred-run")
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" = ", "\xa0=\xa0").replace("\n", "\xa0\n\xa0"),
        CLEAN.replace("data", "Data").replace("outer", "OUTER").replace("[methods", "[Methods"),
        CLEAN.replace("fisher+lda", "Fisher + LDA"),
        CLEAN.replace("lda__reg", "lda.reg"),
        CLEAN.replace("lda__reg", "reg"),
        CLEAN.replace("inf", '"Inf"').replace("4", '"4"'),
    ],
)
def test_a_study_as_people_type_it_reads_alike(study, text):
    assert study(text) == study(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("fisher+", "fischer+"), "Unknown method 'fischer'. Did you mean 'fisher'"),
        (CLEAN.replace("lda__reg", "lda__regg"), "Did you mean 'lda__reg'"),
        (CLEAN.replace("1, inf", "-1"), "lda__reg=-1, but it must be a number from 0 up"),
        (CLEAN.replace("1, inf", ""), "empty list"),
        (CLEAN.replace("outer", "outter"), "Unknown setting 'outter'. Did you mean 'outer'"),
        (CLEAN.replace("4", "1"), "validation.outer=1 cannot be used"),
        (CLEAN.replace('"x.csv"', "x.csv"), r"not a TOML file.*line 1"),
        ('scoring = "f2"\n' + CLEAN, "Unknown scoring 'f2'.*balanced_accuracy.*scikit-learn"),
        ('validation = 3\ndata = "x"', "validation=3 cannot be used"),
        ("methods = ['pca']", "No data is given"),
        ("x = " + "[" * 5000, "not a TOML file"),
    ],
)
def test_a_bad_study_gets_one_message_with_the_cause(study, text, message):
    with pytest.raises(InputError, match=message):
        study(text)


def test_an_enormous_grid_is_refused_before_it_is_expanded(run):
    axis = list(range(1, 1001))
    with pytest.raises(InputError, match="1,000,000,000 points, and the limit is 200,000"):
        run(
            np.eye(12),
            np.arange(12) % 2,
            methods={"dagda": {"t": axis, "sigma": axis, "reg": axis}},
        )
