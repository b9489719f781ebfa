"""What coordinator and worker exchange: jobs, outcomes, model descriptions and datasets."""
