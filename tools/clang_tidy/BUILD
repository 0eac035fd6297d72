exports_files(["config.yaml"])
