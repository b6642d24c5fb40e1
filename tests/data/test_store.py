"""Ingesting, staging, and what an interruption leaves behind."""

import json

import anndata
import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import get_task_stream
from numpy.testing import assert_array_equal
from scipy import sparse

from dimred_dask import InputError, read
from dimred_dask.blocks.layout import chunk_shape
from dimred_dask.blocks.sources import SparseZarr
from dimred_dask.data import store
from dimred_dask.data.store import ingest, open_for_job
from dimred_dask.progress import watching
from dimred_dask.settings.reading import ReadOptions

pytestmark = pytest.mark.usefixtures("small_blocks")

PLAIN = ReadOptions()
X = np.random.default_rng(0).poisson(0.7, size=(100, 40)).astype(float)
X[20:60] = 0
TABLE = "sample,a,b,label,patient,fold,sex\ns1,1,2,Aa,p,1,f\ns2,3,,AA,p,1,m\ns3,5,6,,q,2,m\n"


@pytest.fixture
def npy(tmp_path):
    np.save(tmp_path / "X.npy", X)
    return tmp_path / "X.npy"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "store"


def test_store_keeps_all_that_was_read(write, out):
    roles = {"group_column": "patient", "fold_column": "fold", "similar_labels": "keep"}
    shares = write("sample,x,y\ns1,0.2,0.8\ns2,1,0\n", "shares.csv")
    for extra in ({}, {"memberships": shares, "image_shape": "1x2"}):
        original = read(write(TABLE), **roles, **extra)
        ingest(write(TABLE), out, ReadOptions(**roles, **extra))
        stored = read(out)
        assert_array_equal(stored.X[:], original.X)
        for name in vars(original).keys() - {"X", "origin"}:
            assert_array_equal(getattr(stored, name), getattr(original, name), err_msg=name)
    assert stored.origin.left_out == {"sex": "holds text, not numbers"}


def test_store_can_be_labelled_by_another_of_its_columns(write, out):
    ingest(write(TABLE), out, ReadOptions(similar_labels="keep"))
    assert list(read(out, label_column="sex").labels) == ["f", "m", "m"]


@pytest.mark.parametrize("samples_in", ["rows", "columns"])
def test_text_is_chunked_for_passes_whichever_way_round(samples_in, write, out):
    path = write(pd.DataFrame(X).add_prefix("c").to_csv(index=False))
    stored = ingest(path, out, ReadOptions(samples_in=samples_in)).X
    assert_array_equal(stored[:], X if samples_in == "rows" else X.T)
    assert (stored.chunks, stored.compressors) == (chunk_shape(stored.shape), ())
    assert stored.nchunks > 1


def test_workers_rewrite_two_row_chunks_into_larger_ones_exactly(client, tmp_path, out):
    values = np.arange(10_000.0).reshape(100, 100)
    zarr.create_array(tmp_path / "a.zarr", data=values, chunks=(2, 100))
    with get_task_stream(client) as tasks:
        stored = ingest(tmp_path / "a.zarr", out, PLAIN).X
    assert_array_equal(stored[:], values)
    assert stored.chunks[0] > 2
    assert len(tasks.data) == stored.nchunks


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_sparse_data_stays_sparse_on_a_cluster(layout, client, tmp_path, out):
    anndata.AnnData(layout(X)).write_h5ad(tmp_path / "a.h5ad")
    stored = ingest(tmp_path / "a.h5ad", out, PLAIN).X
    assert isinstance(stored, SparseZarr)
    assert stored.data.nchunks > 1
    assert_array_equal(stored[:].toarray(), X)


def test_sparse_matrix_of_zeros(tmp_path, out):
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array((3, 2)))
    assert_array_equal(ingest(tmp_path / "a.npz", out, PLAIN).X[:].toarray(), np.zeros((3, 2)))


def test_progress_reaches_the_total(npy, out):
    seen = []
    with watching(lambda label, done, total, share: seen.append((done, total))):
        chunks = ingest(npy, out, PLAIN).X.nchunks
    assert seen[-1] == (chunks, chunks)


@pytest.mark.parametrize("earlier", [False, True])
def test_an_interrupted_ingest_leaves_the_earlier_store_or_none(earlier, npy, out, monkeypatch):
    def first_chunk_only(jobs, portable):
        jobs[0]()
        raise KeyboardInterrupt

    if earlier:
        ingest("sample:iris", out, PLAIN)
    with monkeypatch.context() as patch:
        patch.setattr(store, "_run", first_chunk_only)
        with pytest.raises(KeyboardInterrupt):
            ingest(npy, out, PLAIN)
    if earlier:
        assert_array_equal(read(out).X[:], read("sample:iris").X)
    else:
        with pytest.raises(InputError, match="unfinished"):
            read(out)
    rebuilt = ingest(npy, out, PLAIN)
    assert_array_equal(rebuilt.X[:], X)
    assert rebuilt.labels is None


@pytest.mark.parametrize("damage", ["lost", "lost beside a stray file", "emptied", "cut short"])
def test_store_that_lost_a_chunk_is_refused(damage, npy, out):
    ingest(npy, out, PLAIN)
    chunk = out / "X" / "c" / "1" / "0"
    if damage.startswith("lost"):
        chunk.rename(chunk.with_name(".0.rsync") if "stray" in damage else out.parent / "gone")
    else:
        chunk.write_bytes(chunk.read_bytes()[: 8 * (damage == "cut short")])
    with pytest.raises(InputError, match="lacks some of its chunks"):
        read(out)


def test_store_of_a_later_release_is_refused(npy, out):
    ingest(npy, out, PLAIN)
    manifest = json.loads((out / "dimred.json").read_text())
    (out / "dimred.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(InputError, match="format version 99"):
        read(out)


def test_bad_input_leaves_no_folder_and_spares_an_earlier_store(npy, write, out):
    bad = write("a,b\n1,2\n3,x\n")
    with pytest.raises(InputError, match="not a number"):
        ingest(bad, out, PLAIN)
    assert not out.exists()
    ingest(npy, out, PLAIN)
    with pytest.raises(InputError, match="not a number"):
        ingest(bad, out, PLAIN)
    assert_array_equal(read(out).X[:], X)


def test_nothing_of_the_users_is_replaced(npy, write, out, tmp_path):
    thesis = write("my thesis", "papers/thesis.txt")
    with pytest.raises(InputError, match="not empty"):
        ingest(npy, thesis.parent, PLAIN)
    ingest(npy, out, PLAIN)
    (tmp_path / "link").symlink_to(out)
    for source in (out, out / "X", tmp_path / "link"):
        with pytest.raises(InputError, match="would replace"):
            ingest(source, out, PLAIN)
    assert_array_equal(read(out).X[:], X)


def test_store_and_suitable_zarr_are_staged_without_a_copy(npy, write, out, tmp_path):
    ingest(npy, out, PLAIN)
    zarr.create_array(tmp_path / "a.zarr", data=X, chunks=(10, 40))
    options = ReadOptions(labels=write("a\nb\n" * 50, "y.txt"))
    for path in (out, tmp_path / "a.zarr"):
        data = open_for_job(path, tmp_path / "work", options)
        assert_array_equal(data.X[:], X)
        assert list(data.labels) == ["a", "b"] * 50
    assert not (tmp_path / "work").exists()


def test_zarr_chunked_across_our_passes_is_staged_as_a_copy(tmp_path, out):
    tall = np.arange(2000.0).reshape(1000, 2)
    zarr.create_array(tmp_path / "a.zarr", data=tall, chunks=(1000, 1))
    staged = open_for_job(tmp_path / "a.zarr", out, PLAIN).X
    assert_array_equal(staged[:], tall)
    assert staged.chunks == chunk_shape(tall.shape)


def test_changed_data_at_the_same_path_is_staged_afresh(write, out):
    for value in (2, 9):
        path = write(f"a,b,label\n1,{value},x\n3,4,y\n")
        assert open_for_job(path, out, PLAIN).X[0, 1] == value
