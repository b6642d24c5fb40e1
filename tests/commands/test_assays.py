"""Several matrices of the same samples."""

import dask
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from mudata import MuData
from numpy.testing import assert_allclose
from scipy import sparse

from dimred_dask import InputError, Study, evaluate, explore, fit, load_model, read, search
from dimred_flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::dimred_dask.errors.DimredWarning")


def study_of(count=90, seed=0):
    """Counts that tell b from the others, and a few proteins that tell c."""
    rng = np.random.default_rng(seed)
    ids, labels = [f"s{seed}x{i}" for i in range(count)], np.resize(list("abc"), count)
    means = np.random.default_rng(9).lognormal(2, 1.8, 300) * rng.uniform(0.7, 1.4, (count, 1))
    means[labels == "b", :30] *= 2
    rna = pd.DataFrame(rng.poisson(means), ids, [f"G{i}" for i in range(300)])
    protein = pd.DataFrame(rng.normal(size=(count, 6)), ids, [f"P{i}" for i in range(6)])
    protein.loc[labels == "c", ["P0", "P1"]] += 3
    return rna, protein, pd.DataFrame({"sample": ids, "label": labels})


def written(folder, rna, protein, sheet, prefix=""):
    paths = [str(folder / f"{prefix}{name}.csv") for name in ("rna", "protein", "sheet")]
    rna.T.to_csv(paths[0], index_label="gene")
    protein[::-1].to_csv(paths[1], index_label="sample")
    sheet.to_csv(paths[2], index=False)
    return paths


def test_a_search_gives_each_alone_and_the_gain(tmp_path, capsys):
    rna, protein, sheet = study_of()
    *files, labels = written(tmp_path, rna, protein[4:], sheet)
    out = tmp_path / "run"
    flags = ["--labels", labels, "--methods", "ridge,pca", "--out", str(out), "--no-tracking"]
    assert main(["search", *files, *flags]) == 0
    printed = capsys.readouterr()
    assert "4 of 90 samples lack the matrix 'protein'" in printed.err
    assert "protein alone" in printed.out
    result = search(Study.from_toml(out / "study.toml"))
    assert result["fits"]["computed"] == 0
    assert "log_cpm@rna" in result["best"]["preprocess"]
    assert result["estimate"]["score"] > 0.9
    assert {n: e["n_samples"] for n, e in result["by_assay"].items()} == {"rna": 90, "protein": 86}
    assert all(entry["gain"]["low"] > 0 for entry in result["by_assay"].values())

    new = study_of(30, seed=1)
    *files, labels = written(tmp_path, *new, prefix="other-")
    table = tmp_path / "labelled.csv"
    assert main(["apply", str(out), *files[::-1], "--out", str(table), "--no-tracking"]) == 0
    predicted = pd.read_csv(table, index_col="sample")["predicted"][new[0].index]
    assert (predicted.to_numpy() == new[2]["label"]).mean() > 0.85
    assert (load_model(out).predict({"a": new[0], "b": new[1]}) == predicted).all()
    assert evaluate(out, files, labels=labels, out=tmp_path / "checked")["estimate"]["score"] > 0.85
    with pytest.raises(InputError, match="protein:P0"):
        evaluate(out, files[0], labels=labels, out=tmp_path / "checked")


def test_each_matrix_gets_its_own_steps_and_an_equal_share(tmp_path):
    rna, protein, sheet = study_of()
    model = fit(
        {"rna": rna[5:], "protein": protein}, "none", labels=sheet, allow="depth", out=tmp_path
    )
    kept = rna[5:].loc[:, rna[5:].sum() >= 15]
    logged = np.log2(1 + 1e6 * kept.div(kept.sum(axis=1), axis=0))
    Z = model.transform({"rna": rna[5:], "protein": protein}, allow="shift")
    width = kept.shape[1]
    assert_allclose(Z[:, :width].var(axis=0).sum(), Z[:, width:].var(axis=0).sum())
    assert_allclose(
        Z[:85, :width] / Z[:85, :width].std(0), (logged - logged.mean()) / logged.std(ddof=0)
    )
    assert_allclose(Z[85:, :width], 0, atol=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        lambda rna, protein: (np.log2(1 + rna), protein),
        lambda rna, protein: (rna - 1, protein),
        lambda rna, protein: (rna, 10 * protein + 20),
    ],
)
def test_one_matrix_in_other_units_is_refused(change, tmp_path):
    rna, protein, sheet = study_of()
    model = fit({"rna": rna, "protein": protein}, "ridge", labels=sheet, out=tmp_path)
    rna, protein = change(*study_of(30, seed=1)[:2])
    with pytest.raises(InputError, match=r"--allow shift|negative values"):
        model.predict({"rna": rna, "protein": protein})


def test_mudata_and_sparse_matrices_give_the_same_values(tmp_path):
    rna, protein, sheet = study_of()
    cells = AnnData(rna[3:].astype(np.float32))
    cells.X = sparse.csr_matrix(cells.X)
    both = MuData({"rna": cells, "protein": AnnData(protein[::-1])})
    both.obs["label"] = sheet.set_index("sample")["label"]
    both.write(tmp_path / "both.h5mu")
    expected = read({"rna": rna[3:], "protein": protein[::-1]}, labels=sheet)
    for source in (both, tmp_path / "both.h5mu"):
        data = read(source)
        order = pd.Index(data.sample_ids).get_indexer(expected.sample_ids)
        columns = pd.Index(data.feature_names).get_indexer(expected.feature_names)
        assert_allclose(data.X.toarray()[order][:, columns], expected.X)
        assert list(data.labels[order]) == list(expected.labels)


def test_sparse_matrices_are_streamed_to_the_same_scores(study, client, tmp_path):
    rna, protein, sheet = study_of()
    cells = AnnData(rna[3:].astype(np.float32))
    cells.X = sparse.csr_matrix(cells.X)
    here = study({"rna": rna[3:], "protein": protein}, labels=sheet)
    with dask.config.set({"dimred.block-bytes": 30_000}):
        streamed = study({"rna": cells, "protein": protein}, labels=sheet, out=tmp_path / "b")
    assert streamed["by_assay"] == here["by_assay"]


def test_a_study_file_names_the_matrices(tmp_path, no_report):
    rna, protein, sheet = study_of()
    written(
        tmp_path,
        rna,
        protein,
        sheet.assign(level=protein["P2"].to_numpy() + rna["G0"].to_numpy() % 2),
    )
    (tmp_path / "study.toml").write_text(
        'labels = "sheet.csv"\nlabel_column = "level"\nmethods = ["ridge"]\nout = "run"\n'
        '[assays.Genes]\ndata = "rna.csv"\npreprocess = ["log1p", "top_variance:20"]\n'
        '[assays.blood]\ndata = "protein.csv"\ndrop_columns = ["P5"]\n'
    )
    result = search(Study.from_toml(tmp_path / "study.toml"))
    assert result["design"]["n_used"] == 25
    assert result.panel["feature"][0] == "blood:P2"
    assert result["by_assay"]["genes"]["score"] < 0.1 < 0.5 < result["by_assay"]["blood"]["score"]


def test_exploring_takes_them_too(tmp_path, no_report):
    rna, protein, _ = study_of()
    result = explore({"rna": rna, "protein": protein}, methods=["pca"], out=tmp_path)
    assert result.model.assays == ["rna", "protein"]


def test_refusals(study):
    rna, protein, sheet = study_of()
    with pytest.raises(InputError, match="do not pair"):
        read({"rna": rna, "protein": protein.rename(lambda name: f"{name[3:]}q")})
    with pytest.raises(InputError, match="one of its own"):
        read({"rna": rna, "protein": protein.to_numpy()})
    with pytest.raises(InputError, match="Did you mean 'rna'"):
        study({"rna": rna, "protein": protein}, labels=sheet, preprocess="log1p@rnaa")
    with pytest.raises(InputError, match="'protein' holds negative values"):
        study({"rna": rna, "protein": protein}, labels=sheet, preprocess="log1p@protein")
