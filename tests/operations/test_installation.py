"""A whole installation: Prefect on PostgreSQL, its worker, a Dask scheduler and two workers."""

import re
import resource
import subprocess

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from dimred_dask import Study
from tests.operations.harness import (
    AUTH,
    PATIENCE,
    failure,
    finish,
    kill,
    limit_file_size,
    summary_of,
    until,
)
from tests.operations.installation import Installation, postgres
from tests.operations.tunnel import far_browser
from tests.operations.victims import Admm, Grid
from tests.samples import blobs, write_table

STUDY = """
data = "genes.csv"
methods = ["lda", "fisher"]
[validation]
outer = 3
inner = 2
"""
NIGHTLY = "dimred scheduled search/nightly"
LONG = "dimred scheduled search/long"
MARKUP = "![x](http://127.0.0.1:9/x.png) <b>bold</b>"


@pytest.fixture(scope="module")
def site(processes, dask_cluster):
    with postgres(processes) as database:
        scheduler = {"DASK_SCHEDULER_ADDRESS": dask_cluster.repair().address}
        yield Installation(processes, database, scheduler)


@pytest.fixture(scope="module")
def first_run(site, processes):
    """The first run of a study that is due every minute, once it has ended."""
    X, y = blobs(90, 12, spread=0.6)
    write_table(processes.folder / "genes.csv", X, y, **{MARKUP: y + X[:, 0] / 9})
    (processes.folder / "nightly.toml").write_text(STUDY)
    processes.run("dimred", "schedule", "nightly.toml", "--cron", "* * * * *", env=site.as_client)
    schedule = site.deployment(NIGHTLY)["id"]

    def started():
        runs = site.post("/flow_runs/filter", deployments={"id": {"any_": [schedule]}})
        return next((run for run in runs if run["state_type"] != "SCHEDULED"), None)

    run = until(started, "the schedule to fire", every=0.3)
    site.post(f"/deployments/{schedule}/pause_deployment")
    return site.ended(run)


def test_a_call_without_the_auth_string_is_refused(site, processes):
    assert httpx.post(f"{site.ui}/api/flow_runs/filter", trust_env=False).status_code == 401
    stranger = site.as_client | {"PREFECT_API_AUTH_STRING": "a:b"}
    command = ("dimred", "ingest", "sample:iris", "--out", "store")
    assert "PREFECT_API_AUTH_STRING" in failure(processes.run(*command, env=stranger, status=1))


def test_a_schedule_fires_and_completes(first_run, processes):
    assert first_run["auto_scheduled"]
    assert first_run["state_type"] == "COMPLETED", first_run["state"]["message"]
    assert re.fullmatch(r"nightly [\d-]+ [\d:]+ UTC: [\d.]+%", first_run["name"])
    assert summary_of(processes.folder / "nightly-runs" / "latest")["fits"]["computed"] > 0


def test_the_ui_shows_steps_progress_tables_and_figures(site, first_run, browser_page, tmp_path):
    page = browser_page
    expect.set_options(timeout=1000 * PATIENCE)
    page.set_viewport_size({"width": 1400, "height": 1000})
    page.goto(f"{site.ui}/v2/runs/flow-run/{first_run['id']}")
    page.get_by_placeholder("admin:pass").fill(AUTH, timeout=1000 * PATIENCE)
    page.keyboard.press("Enter")
    page.get_by_role("tab", name="Task Runs").click()
    expect(page.get_by_text("tune on the inner folds").last).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_text(re.compile(r"inner folds: (\d+) of \1")).first).to_be_visible()

    artifacts = site.post("/artifacts/filter", flow_runs={"id": {"any_": [first_run["id"]]}})
    ids = {artifact["key"]: artifact["id"] for artifact in artifacts}
    assert {"verdict", "methods", "dask-dashboard"} < set(ids)
    page.goto(f"{site.ui}/v2/artifacts/artifact/{ids['top-features']}")
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    page.goto(f"{site.ui}/v2/artifacts/artifact/{ids['verdict']}")
    expect(page.get_by_text(MARKUP).first).to_be_visible()  # in a note
    assert page.locator("b, img[alt=x]").count() == 0
    page.goto(f"{site.ui}/v2/artifacts/artifact/{ids['figures']}")
    expect(page.get_by_alt_text("Scores by method")).not_to_have_js_property("naturalWidth", 0)
    page.screenshot(path=tmp_path / "prefect.png")
    assert [url for url in page.requested if not url.startswith((site.ui, "blob:"))] == []


def test_a_runs_page_leads_to_its_report_through_a_tunnel(site, first_run, browser_page, processes):
    with far_browser(processes, browser_page.context.browser.browser_type, site.ports) as browser:
        user, password = AUTH.split(":")
        known = {"username": user, "password": password, "origin": site.reports}
        page = browser.new_page(http_credentials=known)
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(f"{site.ui}/v2/runs/flow-run/{first_run['id']}")
        page.get_by_placeholder("admin:pass").fill(AUTH)
        page.keyboard.press("Enter")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_role("heading", name="report", exact=True).click()
        page.get_by_role("link", name="Open the full report").click()
        page.wait_for_url(f"{site.reports}/**")
        assert page.inner_text("#verdict").startswith("Use ")
        assert page.locator("#panel input").is_visible()  # Its script runs.
        with page.expect_download() as download:
            page.get_by_role("link", name="panel.csv").click()
        assert download.value.path().read_text().startswith("feature,")
    assert httpx.get(page.url, trust_env=False).status_code == 401


def test_the_form_needs_only_a_data_path(site, first_run, browser_page, processes):
    def submitted(*values):
        form = site.deployment("dimred search/on-demand")["id"]
        page.goto(f"{site.ui}/v2/deployments/deployment/{form}/run")
        for number, value in enumerate(values):
            page.locator("textarea").nth(number).fill(value)
        with page.expect_response("**/create_flow_run") as response:
            page.get_by_role("button", name="Submit").click()
        return response.value.json()

    page = browser_page.context.browser.new_page()
    page.goto(f"{site.ui}/v2/dashboard")
    page.get_by_placeholder("admin:pass").fill(AUTH, timeout=1000 * PATIENCE)
    page.keyboard.press("Enter")
    expect(page.get_by_placeholder("admin:pass")).to_have_count(0)
    data = write_table(processes.folder / "few.csv", *blobs(24, 3))
    plain, wrong = submitted(f"{data}\n"), submitted(f"{data.parent}/gone.csv", "lda,pca")
    page.close()
    assert site.ended(plain)["state_type"] == "COMPLETED"
    assert len(summary_of(processes.folder / "few-run")["methods"]) > 9
    assert "gone.csv does not exist" in site.ended(wrong)["state"]["message"]
    until(lambda: "Finished in state Failed('Flow" in site.logs(wrong), "the log", every=0.5)
    assert "Traceback" not in site.logs(wrong)


def test_unchanged_data_and_settings_cost_no_fits(site, first_run, processes):
    latest = processes.folder / "nightly-runs" / "latest"
    earlier = latest.resolve()
    second = site.ended(site.submit(NIGHTLY))
    assert second["state_type"] == "COMPLETED"
    assert latest.resolve() != earlier
    assert second["name"].endswith("% (+0.0)")
    tagged = site.post("/flow_runs/filter", flow_runs={"tags": {"all_": ["current model"]}})
    assert [run["id"] for run in tagged] == [second["id"]]
    assert latest.resolve().name in site.deployment(NIGHTLY)["description"].replace("\\", "")
    until(lambda: "/report.html" in site.logs(second), "the link in the log", every=0.5)
    assert "confidence interval" in site.logs(second)
    assert re.search(r"inner folds: \d+ of \d+", site.logs(first_run))
    assert summary_of(latest)["fits"]["computed"] == 0
    assert summary_of(latest)["estimate"] == summary_of(earlier)["estimate"]


def test_the_list_of_runs_shows_scores_and_a_paused_schedule_stays_so(
    site, first_run, processes, browser_page
):
    command = ("dimred", "schedule", "nightly.toml", "--cron", "0 0 29 2 *")
    printed = processes.run(*command, env=site.as_client)
    assert "It was paused" in printed
    assert site.deployment(NIGHTLY)["paused"]
    page = browser_page.context.browser.new_page()
    page.goto(re.search(r"Watch: +(\S+)", printed)[1])
    page.get_by_placeholder("admin:pass").fill(AUTH, timeout=1000 * PATIENCE)
    page.keyboard.press("Enter")
    expect(page.get_by_text(re.compile(r"UTC: [\d.]+%")).first).to_be_visible()
    expect(page.get_by_text("current model", exact=True).first).to_be_visible()
    page.close()


def test_errors_of_a_form_name_its_fields(site, processes):
    pd.DataFrame(blobs(24, 3)[0]).to_csv(data := processes.folder / "bare.csv", index=False)
    form = "dimred search/on-demand"
    message = site.ended(site.submit(form, study={"data": str(data)}))["state"]["message"]
    assert 'Give "Label Column" or "Labels"' in message
    assert "from_toml" not in str(site.deployment(form))


def test_a_scheduled_apply_labels_good_files_and_retries_no_bad_one(site, first_run, processes):
    (inbox := processes.folder / "inbox").mkdir()
    pd.read_csv(processes.folder / "genes.csv").head(7).to_csv(inbox / "good.csv", index=False)
    (inbox / "bad.csv").write_text("other,genes\n1,2\n")
    command = ("dimred", "schedule", "nightly-runs/latest", "--inbox", inbox, "--settle-seconds", 0)
    processes.run(*command, "--cron", "0 0 29 2 *", env=site.as_client)
    run = site.ended(site.submit("dimred scheduled apply/inbox"))
    assert "Could not label 'bad.csv'" in run["state"]["message"]
    assert len(pd.read_csv(inbox / "labelled" / "good.csv.labels.csv")) == 7
    assert site.attempts(run)["label bad.csv"] == 1


def test_cancelling_stops_the_clusters_work_and_frees_the_schedule(
    site, dask_cluster, processes, tmp_path
):
    data = write_table(tmp_path / "data.csv", *blobs(150, 20, spread=0.4))
    endless = {"rslda": {"lambda1": [n / 1e4 for n in range(1, 2000)], "tol": 0}}
    (file := tmp_path / "long.toml").write_text(Study(data=data, methods=endless).to_toml())
    command = ("dimred", "schedule", file, "--out", tmp_path / "run", "--cron", "0 0 29 2 *")
    processes.run(*command, env=site.as_client)
    run = site.submit(LONG)
    until(lambda: any(tmp_path.glob("run/work/fits/*/inner/*/*.npz")), "some work", every=0.3)
    skipped = site.ended(site.submit(LONG))
    assert skipped["state_name"] == "Skipped"
    with dask_cluster.client() as client:
        until(lambda: any(client.processing().values()), "a busy worker", every=0.3)
        site.post(f"/flow_runs/{run['id']}/set_state", state={"type": "CANCELLING"})
        assert site.ended(run)["state_type"] == "CANCELLED"
        assert not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    file.write_text(Study(data=data, methods=["none"]).to_toml())
    assert site.ended(site.submit(LONG))["state_type"] == "COMPLETED"
    assert len(list(tmp_path.glob("run/runs/*"))) == 1
    assert "Crash" not in site.logs(run)
    assert "Traceback" not in site.logs(skipped)


def test_a_passing_fault_is_retried(site, dask_cluster, processes, tmp_path):
    job, flags = Grid(processes), ("--scheduler", dask_cluster.address)
    settings = site.as_client | {"PREFECT_TASKS_DEFAULT_RETRY_DELAY_SECONDS": "1"}
    with job.midway(tmp_path, *flags, env=settings, stdout=subprocess.PIPE) as driver:
        limit_file_size([driver], 100)
    assert any("Trying to tune" in line for line in driver.stdout)
    limit_file_size([driver], resource.RLIM_INFINITY)
    finish(driver)
    (run,) = site.post("/flow_runs/filter", flow_runs={"name": {"any_": ["search small.csv"]}})
    assert site.attempts(run)["tune on the inner folds"] > 1


def test_jobs_outlive_the_server(site, dask_cluster, processes, tmp_path):
    """Both jobs are held in their middle, so that the server need die only once."""
    jobs, flags = [Grid(processes), Admm(processes)], ("--scheduler", dask_cluster.address)
    grid_out, admm_out = outs = tmp_path / "grid", tmp_path / "admm"
    settings = site.as_client | {"PREFECT_CLIENT_MAX_RETRIES": "1"}
    with (
        jobs[0].midway(grid_out, *flags, env=settings) as grid,
        jobs[1].midway(admm_out, *flags, env=settings) as admm,
    ):
        kill(site.server)
    for job, driver, out in zip(jobs, (grid, admm), outs, strict=True):
        finish(job.start(out.with_suffix(".calm"), *flags, "--no-tracking"))
        assert "does not answer. Finished work is kept" in failure(finish(driver, status=1))
        assert job.result(out) == job.result(out.with_suffix(".calm"))
