package(default_visibility = [
    "//cli:__subpackages__",
    "//msprobe:__subpackages__",
])

cc_library(
    name = "csv_file",
    hdrs = ["csv_file.h"],
deps = ["//common:file_descriptor", "@conda//:absl", ],
)

cc_library(
    name = "rank_tables",
    hdrs = ["rank_tables.h"],
deps = ["//proto:messages", ":tables", "@conda//:absl", ],
)

cc_library(
    name = "tables",
    hdrs = ["tables.h"],
deps = ["//proto:messages", ":csv_file", "@conda//:absl", ],
)
