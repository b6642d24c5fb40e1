"""Copies, verification of unseen people, and enrolment."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.decomposition import PCA

from dimred_dask import InputError, Study, compare, load_model, search
from dimred_dask.commands.search.result import SearchResult
from dimred_flows.cli import main
from tests.kernels.test_similarities import from_all_pairs

PLAIN = {"preprocess": "unit_rows", "methods": {"lda": {"reg": 1.0}, "none": {}}}


def portraits(n_people, n_each, noise=25, seed=0):
    rng = np.random.default_rng(seed)
    people = np.arange(n_people).repeat(n_each)
    looks = rng.uniform(60, 190, (n_people, 8, 6))
    pictures = looks[people] + rng.normal(0, noise, (len(people), 8, 6))
    return pictures.clip(0, 255).astype(np.uint8), np.char.add("p", people.astype(str))


def save(folder, pictures, names):
    for number, (pixels, name) in enumerate(zip(pictures, names, strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verified")
    faces = save(folder / "faces", *portraits(24, 5))
    return search(faces, unseen_classes=True, out=folder / "run", **PLAIN), faces


@pytest.mark.usefixtures("no_report")
class TestWithoutReports:
    def test_auto_offers_each_variant_and_the_study_repeats_it(self, tmp_path):
        faces = save(tmp_path / "faces", *portraits(4, 6))
        run = search(faces, methods={"lda": {"reg": 1.0}}, outer=2, out=tmp_path / "run")
        tried = set(pd.read_csv(run.folder / "results.csv")["param_preprocess"])
        variants = ["", "augment,", "illumination,", "illumination,augment,"]
        assert tried == {f"{steps}unit_rows" for steps in variants}
        again = search(Study.from_toml(run.folder / "study.toml"))
        assert again["estimate"] == run["estimate"]
        assert again["fits"]["computed"] == 0

    def test_noise_is_at_chance_with_copies_on(self, tmp_path):
        pictures = np.random.default_rng(0).integers(0, 256, (300, 8, 6), np.uint8)
        faces = save(tmp_path / "faces", pictures, portraits(30, 10)[1])
        settings = {"methods": {"lda": {"reg": 1.0}}, "preprocess": "auto,augment"}
        known = search(faces, out=tmp_path / "known", **settings)
        assert known["estimate"]["low"] < 1 / 30 < known["estimate"]["high"] < 0.12
        unseen = search(faces, unseen_classes=True, out=tmp_path / "unseen", **settings)
        assert unseen["verification"]["eer"]["score"] == pytest.approx(0.5, abs=0.03)
        assert unseen["verification"]["rank1"]["score"] == pytest.approx(1 / 6, abs=0.04)
        assert "No method is recommended" in repr(unseen)

    def test_a_model_with_both_steps_labels_files(self, tmp_path):
        pictures, names = portraits(4, 6, noise=5)
        faces = save(tmp_path / "faces", pictures, names)
        flags = ["--preprocess", "illumination,augment,auto", "--no-tracking"]
        assert main(["fit", str(faces), "--method", "lda", "--out", f"{tmp_path}/m", *flags]) == 0
        assert list(load_model(tmp_path / "m").predict(pictures.reshape(24, -1))) == list(names)

    def test_a_fixed_test_set_has_scikit_learns_figures(self, tmp_path):
        pictures, names = portraits(20, 5, noise=60)
        rows = pictures.reshape(100, -1).astype(float)
        is_test = np.arange(100) >= 50
        frame = pd.DataFrame(rows).assign(label=names, side=np.where(is_test, "b", "a"))
        own = {"mine": {"estimator": PCA(10, svd_solver="full")}}
        settings = {"preprocess": "none", "methods": own, "unseen_classes": True}
        run = search(frame, test_where="side=b", out=tmp_path / "run", **settings)
        Z = PCA(10, svd_solver="full").fit(rows[~is_test]).transform(rows[is_test])
        Z /= np.linalg.norm(Z, axis=1, keepdims=True)
        equal_error, accepts = from_all_pairs(Z, names[is_test])
        assert run["estimate"]["score"] == pytest.approx(equal_error)
        assert run["verification"]["tar_at_far"]["0.01"]["score"] == pytest.approx(accepts[2])
        assert "0.001" not in run["verification"]["tar_at_far"]

    def test_copies_do_not_flatter(self, tmp_path):
        pictures, names = portraits(18, 4, noise=90)
        once = save(tmp_path / "once", pictures, names)
        twice = save(tmp_path / "twice", pictures.repeat(2, axis=0), names.repeat(2))
        settings = {"unseen_classes": True, "methods": ["none"], "preprocess": "unit_rows"}
        clean, doubled = (search(f, out=f"{f}-run", **settings) for f in (once, twice))
        assert doubled["estimate"]["score"] == pytest.approx(clean["estimate"]["score"])
        assert "72 sample(s) are copies" in " ".join(doubled["notes"])

    @pytest.mark.parametrize(
        ("settings", "message"),
        [
            ({"scoring": "accuracy"}, "need each other"),
            ({"unseen_classes": False, "scoring": "eer"}, "need each other"),
            ({"train_per_class": 2}, "does not go with"),
            ({"where": ["label=p0,p1,p2"]}, "needs 9 classes"),
            ({"test_where": "side=b"}, "would not be unseen"),
        ],
    )
    def test_what_is_refused(self, tmp_path, settings, message):
        pictures, names = portraits(12, 4)
        frame = pd.DataFrame(pictures.reshape(48, -1)).assign(label=names, side=["a", "b"] * 24)
        with pytest.raises(InputError, match=message):
            search(frame, out=tmp_path / "run", **PLAIN | {"unseen_classes": True} | settings)


def test_no_person_is_in_two_folds_and_the_report_has_the_curves(verified):
    run, _ = verified
    assert run.predictions.groupby("label")["fold"].nunique().max() == 1
    figures = run["verification"]
    assert figures["eer"] == run["estimate"]
    assert 0.8 < figures["rank1"]["score"] <= figures["rank5"]["score"] == 1
    assert "equal error rate on new people" in repr(run).replace("\n", " ")
    drawn = {file.stem for file in (run.folder / "figures").iterdir()}
    assert {"det", "cmc", "bases", "dimensions"} <= drawn
    assert "confusion" not in drawn
    assert "figures/det.svg" in SearchResult.redraw(run.folder)


def test_the_curve_by_dimension_ends_at_the_held_out_score(verified):
    run, _ = verified
    curve = [point for point in run["by_dimension"] if point["method"] == "lda"]
    assert len(curve) > 1
    assert curve[0]["score"] > run["methods"]["lda"]["score"]


def test_a_gallery_names_newcomers_and_not_strangers(verified, tmp_path, capsys):
    pictures, names = portraits(40, 4, noise=12, seed=1)
    names = np.char.add("new-", names)
    is_enrolled = np.arange(160) < 40
    is_first = np.arange(160) % 4 == 0
    gallery = save(tmp_path / "gallery", *(a[is_enrolled & is_first] for a in (pictures, names)))
    probes = save(tmp_path / "probes", pictures[~is_first], names[~is_first])
    apply = ["apply", str(verified[0].folder), str(probes), "--overwrite", "--out"]

    def predicted(*flags):
        assert main([*apply, str(tmp_path / "said.csv"), *map(str, flags)]) == 0
        said = pd.read_csv(tmp_path / "said.csv")
        return said["predicted"], said["sample"].str.partition("/")[0]

    said, truth = predicted("--gallery", gallery)
    is_known = truth.isin(names[is_enrolled])
    assert np.mean(said[is_known] == truth[is_known]) > 0.9
    assert np.mean(said[~is_known] == "unknown") > 0.8
    assert "unknown" not in set(predicted("--gallery", gallery, "--threshold=-1")[0])
    (tmp_path / "flat").mkdir()
    Image.fromarray(pictures[0]).save(tmp_path / "flat" / "Ann.png")
    said, truth = predicted("--gallery", tmp_path / "flat")
    assert set(said[truth == names[0]]) == {"Ann"}
    predicted()
    assert "For others, give --gallery" in capsys.readouterr().err


def test_a_table_has_a_verification_column_and_pairs_with_one_method(verified, tmp_path):
    unseen, faces = verified
    runs = [unseen]
    for seed in (1, 2):
        more = faces if seed == 1 else save(tmp_path / "more", *portraits(6, 5, seed=seed))
        methods = PLAIN["methods"] | {"pca": {"n_components": 2}}
        runs.append(search(more, out=tmp_path / f"{seed}", outer=2, **PLAIN | {"methods": methods}))
    table = compare(runs, out=tmp_path / "table", against="pca")
    scores = table.scores.set_index("method")
    assert scores.loc["lda", "faces, unseen EER"] == unseen["methods"]["lda"]["score"]
    assert table["n_sets"] == 2
    pairs = {(t["method"], t["other"]) for t in table["tests"] if t["test"] == "wilcoxon"}
    assert pairs == {("pca", "lda"), ("pca", "none")}
    with pytest.raises(InputError, match="lad"):
        compare(runs, out=tmp_path / "table", against="lad")


class Descent(PCA):
    def fit(self, X, y=None):
        self.loss_curve_ = [8.0, 4.0, 3.2, 3.2]
        return super().fit(X)


def test_a_users_estimator_shows_its_convergence_and_basis(verified, tmp_path):
    methods = {"mine": {"estimator": Descent(3)}, "lda": {"reg": 1.0}}
    run = search(verified[1], outer=2, out=tmp_path / "run", **PLAIN | {"methods": methods})
    changes = pd.read_csv(run.folder / "figures" / "convergence.csv")["value"]
    assert list(changes) == pytest.approx([1, 0.25, 0])
    assert "mine 3" in pd.read_csv(run.folder / "figures" / "bases.csv")


def test_copies_win_a_tie(tmp_path, no_report):
    faces = save(tmp_path / "faces", *portraits(3, 6, noise=2))
    run = search(faces, methods={"lda": {"reg": 1.0}}, outer=2, out=tmp_path / "run")
    assert run["best"]["preprocess"] == ["augment", "unit_rows"]
