# Register with `prefect --no-prompt deploy --all`, in this folder, once a Prefect worker has started.
# The flows come from the installed package, and their forms from the types of their parameters.
pull: []

deployments:
  - name: on-demand
    entrypoint: dimred_flows.jobs.search
    work_pool: &pool
      name: dimred
  - name: on-demand
    entrypoint: dimred_flows.jobs.explore
    work_pool: *pool
  - name: on-demand
    entrypoint: dimred_flows.jobs.fit
    work_pool: *pool
  - name: on-demand
    entrypoint: dimred_flows.jobs.apply
    work_pool: *pool
  - name: on-demand
    entrypoint: dimred_flows.jobs.evaluate
    work_pool: *pool
  - name: on-demand
    entrypoint: dimred_flows.jobs.ingest
    work_pool: *pool
