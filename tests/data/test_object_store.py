"""Inputs, stores and predictions on S3, as played by a moto server on loopback."""

import io
import os
import uuid

import anndata
import dask
import numpy as np
import pandas as pd
import pytest
import zarr
from moto.server import ThreadedMotoServer
from numpy.testing import assert_array_equal
from s3fs import S3FileSystem
from scipy import sparse
from upath import UPath

from dimred_dask import RSLDA, InputError, fit, load_model, read
from dimred_dask.blocks.scratch import workspace
from dimred_dask.data.output import check_output, write_predictions
from dimred_dask.data.store import ingest, open_for_job
from dimred_dask.settings.reading import ReadOptions
from tests.samples import blobs, small_blocks, stored

X = np.arange(12.0).reshape(4, 3)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """Point every S3 client at the local server, with dummy keys and none from elsewhere."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    nowhere = str(tmp_path_factory.mktemp("aws") / "absent")
    settings = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": nowhere,
        "AWS_SHARED_CREDENTIALS_FILE": nowhere,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        yield S3FileSystem()
    S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture
def bucket(s3):
    name = uuid.uuid4().hex
    s3.mkdir(name, region_name="eu-west-1")
    return UPath(f"s3://{name}/")


def upload(bucket, path):
    (bucket / path.name).write_bytes(path.read_bytes())
    return str(bucket / path.name)


def test_table_and_sheet_into_a_store_that_can_be_replaced(bucket, write):
    table = upload(bucket, write("gene,s1,s2\nG1,1,2\nG2,3,4\n"))
    sheet = upload(bucket, write("sample,label\ns2,b\ns1,a\n", "sheet.csv"))
    out = str(bucket / "store")
    ingest("sample:iris", out, ReadOptions())
    ingest(table, out, ReadOptions(labels=sheet))
    data = open_for_job(out, bucket / "work", ReadOptions())
    assert_array_equal(data.X[:], [[1, 3], [2, 4]])
    assert list(data.labels) == ["a", "b"]
    assert not (bucket / "work").exists()
    with pytest.raises(InputError, match="would replace"):
        ingest(out + "/", out, ReadOptions())


def test_binary_formats(bucket, tmp_path):
    np.save(tmp_path / "a.npy", X)
    pd.DataFrame(X, columns=list("abc")).to_parquet(tmp_path / "a.parquet")
    for name in ("a.npy", "a.parquet"):
        assert_array_equal(read(upload(bucket, tmp_path / name)).X, X)
    anndata.AnnData(sparse.csr_matrix(X)).write_h5ad(tmp_path / "a.h5ad")
    cells = ingest(upload(bucket, tmp_path / "a.h5ad"), bucket / "store", ReadOptions())
    assert_array_equal(cells.X[:].toarray(), X)


def test_a_solver_keeps_its_state_there(bucket, tmp_path):
    samples, y = blobs(101, 9)
    with dask.config.set(small_blocks(samples, 40), scheduler="synchronous"):
        store, estimator = stored(samples, tmp_path, 40), RSLDA(max_iter=4, tol=0)
        on_disk = estimator.fit(store, y).components_
        with workspace(bucket / "work"):
            assert_array_equal(estimator.fit(store, y).components_, on_disk)


def test_a_name_is_no_pattern_and_no_chain(bucket):
    for name in ("model1", "model[1]", "model[1]"):
        fit(data="sample:iris", method="lda", out=f"{bucket}{name}")
    assert load_model(bucket / "model1").method == load_model(bucket / "model[1]").method
    with pytest.raises(InputError, match="would split"):
        fit(data="sample:iris", method="pca", out=f"{bucket}model1::new")


def test_missing_object(bucket):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read(str(bucket / "absent.csv"))


def test_predictions(bucket):
    frame = pd.DataFrame({"sample": ["s1", "s2"], "z1": [0.5, 1.5]})
    for name in ("a.csv", "a.zarr"):
        check_output(bucket / name, "sample:iris", overwrite=False)
        write_predictions(bucket / name, "sample:iris", [frame], n_embedding_columns=1)
        with pytest.raises(InputError, match="--overwrite"):
            check_output(bucket / name, "sample:iris", overwrite=False)
    assert pd.read_csv(io.BytesIO((bucket / "a.csv").read_bytes())).equals(frame)
    embedding = zarr.open_array(str(bucket / "a.zarr" / "embedding"), mode="r")
    assert_array_equal(embedding[:], [[0.5], [1.5]])
