"""Runs clang-tidy as one action for each source file, so that Bazel caches and parallelises it."""

_TOOLCHAIN = "@bazel_tools//tools/cpp:toolchain_type"

_DEFINES = [
    # Otherwise Highway includes a file into itself once for each instruction set.
    "HWY_COMPILE_ONLY_STATIC",
    # As in the real build, whose mode is `opt`.
    "NDEBUG",
]

def _toolchain_flags(ctx):
    """Gives Clang the headers that GCC uses, apart from GCC's own intrinsics."""
    toolchain = ctx.toolchains[_TOOLCHAIN]
    flags = ["-xc++", "-std=c++23", "-nostdinc++"]
    for folder in getattr(toolchain, "cc", toolchain).built_in_include_directories:
        if folder.endswith("/sysroot/usr/include"):
            flags.append("--sysroot=" + folder.removesuffix("/usr/include"))
        elif "/include/c++" in folder or "/lib/gcc/" not in folder:
            flags.append("-isystem" + folder)
    return flags

def _target_flags(ctx, context):
    defines = _DEFINES + context.defines.to_list() + getattr(ctx.rule.attr, "local_defines", [])
    flags = ["-D" + define for define in defines] + ["-iquote."]
    flags += [flag for flag in ctx.rule.attr.copts if flag.startswith(("-D", "-I", "-isystem"))]

    # clang-tidy does not look into system headers, so generated code must be among them.
    folders = depset([ctx.bin_dir.path], transitive = [context.includes, context.system_includes])
    return flags + ["-isystem" + folder for folder in folders.to_list()]

def _clang_tidy(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test"):
        return []
    parts = [target] + ctx.rule.attr.deps + getattr(ctx.rule.attr, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [part[CcInfo].compilation_context for part in parts if CcInfo in part],
    )
    flags = _toolchain_flags(ctx) + _target_flags(ctx, context)
    own_headers = [file for file in ctx.rule.files.srcs if file.extension == "h"]

    stamps = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("_tidy/{}/{}.ok".format(target.label.name, source.short_path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config] + own_headers, transitive = [context.headers]),
            outputs = [stamp],
            # Even a clean run counts aloud the warnings that it suppressed.
            command = 'stamp=$1; shift; "$@" >"$stamp" 2>&1 || { cat "$stamp"; exit 1; }',
            arguments = [
                stamp.path,
                ctx.attr.program,
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                source.path,
                "--",
            ] + flags,
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    _clang_tidy,
    attrs = {
        # A parameter, unlike a flag or a repository's variable, leaves the build's analysis cached.
        # The path holds the environment's hash, so a new version lints afresh.
        "program": attr.string(doc = "The absolute path of clang-tidy."),
        "_config": attr.label(default = ":config.yaml", allow_single_file = True),
    },
    toolchains = [_TOOLCHAIN],
)
