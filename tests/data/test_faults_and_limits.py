"""A machine's fault is not the file's, and an absurd file is refused briefly."""

import errno
import tempfile

import pytest
from botocore.exceptions import ClientError
from s3fs.errors import translate_boto_error

from dimred_dask import InputError, read
from dimred_dask.data import text
from dimred_dask.data.files import reading
from dimred_dask.data.spill import Spill


def answer_of_s3(status, code):
    answer = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return translate_boto_error(ClientError(answer, "GetObject"))


@pytest.mark.parametrize(
    "error",
    [
        answer_of_s3(502, "BadGateway"),
        answer_of_s3(504, "504"),
        answer_of_s3(429, "TooManyRequests"),
        OSError(errno.ESTALE, "Stale file handle"),
        OSError(errno.EIO, "Input/output error"),
    ],
)
def test_a_fault_of_storage_can_be_retried(error):
    with pytest.raises(ConnectionError), reading("data.csv"):
        raise error


def test_a_refusal_of_storage_is_bad_input():
    with pytest.raises(InputError), reading("data.csv"):
        raise answer_of_s3(403, "AccessDenied")


def test_a_full_temporary_folder_is_named(write, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Spill, "append", full)
    with pytest.raises(OSError, match=f"{tempfile.gettempdir()} has no room.*TMPDIR"):
        read(write("a,label\n1,x\n2,y\n"))


def test_a_line_just_past_the_limit_is_refused(write, monkeypatch, small_blocks):
    monkeypatch.setattr(text, "MAX_LINE_LENGTH", 10_000)
    assert read(write("a,label\n1," + "x" * 9_998 + "\n")).X.shape == (1, 1)
    with pytest.raises(InputError, match="a line of over 10,000"):
        read(write("a,label\n1," + "x" * 9_999 + "\n"))


@pytest.mark.parametrize("content", ["x" * 10**6 + ",b\n1,2\n", "a,b\n1,2\n3,4\n5," + "x" * 10**6])
def test_a_message_does_not_echo_a_long_cell(content, write):
    with pytest.raises(InputError) as refusal:
        read(write(content))
    assert len(str(refusal.value)) < 1000


def test_a_tiny_file_cannot_declare_millions_of_features(write):
    with pytest.raises(InputError, match=r"16,777,216 features.*limit"):
        read(write(f"0 1:1 {2**24}:1\n1 1:2 7:1\n", "data.svm"))
