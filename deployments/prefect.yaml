# Deployments for a facility: one Prefect server on Postgres, and one work pool, with one worker, on
# the machine of each instrument. See docs/unattended.md.
#
#   prefect work-pool create raman --type process
#   LABSCOUT_CAMPAIGNS=/srv/labscout prefect deploy --all
#
# LABSCOUT_CAMPAIGNS is the folder of the campaign files on the worker's machine.
name: labscout

# labscout is installed on the worker's machine, so there is no code to build or fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $LABSCOUT_CAMPAIGNS }}"

definitions:
  raman: &raman
    name: raman
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
        # With Prefect's own patience, an outage holds up the end of a run for five minutes.
        PREFECT_CLIENT_MAX_RETRIES: "2"
        PREFECT_API_REQUEST_TIMEOUT: "10"
        PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL: WARNING

# Set no concurrency limit: a restart of the server would crash the run that holds it. labscout
# locks the store and the motors itself.
deployments:
  - name: weekend-queue
    entrypoint: labscout.flows.deployed.campaign
    parameters:
      file: "{{ $LABSCOUT_CAMPAIGNS }}/weekend-queue.yaml"
    work_pool: *raman

  - name: nightly
    entrypoint: labscout.flows.deployed.campaign
    parameters:
      file: "{{ $LABSCOUT_CAMPAIGNS }}/nightly.yaml"
    work_pool: *raman
    schedules:  # The same as in the campaign file, which also gives the latest end.
      - cron: "0 22 * * *"
        timezone: Europe/Berlin
