load("//tools:stage.bzl", "stage")

exports_files([
    "docs/bench-function-list.md",
    "docs/operators.md",
])

# The Python package, with the programs inside it.
stage(
    name = "stage",
    files = {
        "//cli:opjudge": "opjudge/bin",
        "//cli/doctor:probe.py": "opjudge/share",
        "//client/cpp:judge.h": "opjudge/include/opjudge",
        "//client/cpp:libopjudge.so": "opjudge/lib",
        "//client/python:_native.abi3.so": "opjudge",
        "//client/python:sources": ".",
        "//msprobe/csv:read_csv.py": "opjudge/share",
        "//server/bench_functions:bench_function.h": "opjudge/include/opjudge",
        "//server/replay:opjudge-worker": "opjudge/bin",
        "//server/report:page": "opjudge/share",
        "//server/repro:repro.py.in": "opjudge/share",
        "@conda//:plotly.min.js": "opjudge/share",
        "@conda//:torch_version": "opjudge/share",
    },
)

genrule(
    name = "stage_cuda",
    srcs = ["//server/standards:libopjudge_cuda.so"],
    outs = ["stage/opjudge/lib/libopjudge_cuda.so"],
    cmd = "cp $< $@",
    tags = ["manual"],
)
