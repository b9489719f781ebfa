# One for each worker. cuda:N serves on port 9810 + N.
- targets: ["localhost:9810"]
