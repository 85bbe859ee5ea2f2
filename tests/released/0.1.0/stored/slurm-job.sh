#!/bin/sh
exec /opt/python -P -m reprieve.runners.slurm.launch slurm-jobs.json
