"""Prints dashboards/evofarm.json. Grafana's own SDK holds it to the dashboard schema."""

from grafana_foundation_sdk.builders import dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DataSourceRef

WINDOW = "[$__rate_interval]"
# A row's panels: title, unit, and each query by its legend.
ROWS = {
    "Searches": [
        ("Best validation error", "percentunit", {"{{run}}": "evofarm_run_best_error_ratio"}),
        ("Generation", "none", {"{{run}}": "evofarm_run_generation"}),
        (
            "Queue",
            "none",
            {
                "{{run}} queued": "evofarm_run_queued_jobs",
                "{{run}} running": "evofarm_run_running_jobs",
            },
        ),
        (
            "Trials per hour",
            "none",
            {"{{run}}": f"3600 * rate(evofarm_run_finished_jobs_total{WINDOW})"},
        ),
        ("Repeats saved", "none", {"{{run}}": "evofarm_run_repeats_saved_total"}),
        ("Retries", "none", {"{{cause}}": "sum by (cause) (evofarm_run_retries_total)"}),
    ],
    "Workers": [
        (
            "Workers",
            "none",
            {
                "up": 'sum(up{job="evo-worker"})',
                "down": 'sum(1 - up{job="evo-worker"})',
                "self-removed": "sum(evofarm_worker_removed)",
            },
        ),
        (
            "Busy slots",
            "percentunit",
            {"{{instance}}": "evofarm_worker_busy_slots / evofarm_worker_slots"},
        ),
        (
            "Images per second",
            "short",
            {"{{instance}}": "rate(evofarm_worker_images_total[10m])"},
        ),
        (
            "Jobs per hour, by outcome",
            "none",
            {"{{outcome}}": "3600 * sum by (outcome) (rate(evofarm_worker_jobs_total[10m])) > 0"},
        ),
        (
            "Job duration",
            "s",
            {
                legend: f"histogram_quantile({quantile}, sum by (le) "
                "(rate(evofarm_worker_job_duration_seconds_bucket[10m])))"
                for legend, quantile in (("median", 0.5), ("95th percentile", 0.95))
            },
        ),
        (
            "Daemon memory",
            "bytes",
            {"{{instance}}": 'process_resident_memory_bytes{job="evo-worker"}'},
        ),
    ],
    "GPUs": [
        ("GPU use", "percentunit", {"{{instance}}": "evofarm_gpu_utilization_ratio"}),
        (
            "GPU memory",
            "percentunit",
            {"{{instance}}": "evofarm_gpu_memory_used_bytes / evofarm_gpu_memory_capacity_bytes"},
        ),
        ("GPU temperature", "celsius", {"{{instance}}": "evofarm_gpu_temperature_celsius"}),
        ("Without CUDA graphs", "none", {"{{instance}}": "evofarm_worker_eager_fallback"}),
    ],
}


def build() -> str:
    board = dashboard.Dashboard("evofarm").uid("evofarm").refresh("10s").time("now-3h", "now")
    source = DataSourceRef(type_val="prometheus", uid="prometheus")
    for row, panels in ROWS.items():
        board.with_row(dashboard.Row(row))
        for title, unit, queries in panels:
            panel = timeseries.Panel().title(title).unit(unit).min(0).datasource(source)
            for name, (legend, query) in zip("ABC", queries.items(), strict=False):
                target = prometheus.Dataquery().ref_id(name).expr(query).legend_format(legend)
                panel.with_target(target)
            board.with_panel(panel.span(8).height(8))
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build())


if __name__ == "__main__":
    print(build())
