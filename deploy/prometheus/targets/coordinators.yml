# The metrics_port of each search. It is down between searches, and no alert minds.
- targets: ["localhost:9809"]
