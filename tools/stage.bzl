"""Lays files out as they are installed."""

def _stage(ctx):
    outputs = []
    for target, folder in ctx.attr.files.items():
        for file in target.files.to_list():
            relative = file.basename if target.label.repo_name else file.short_path.removeprefix(target.label.package + "/")
            output = ctx.actions.declare_file("/".join([ctx.label.name, folder, relative]))

            # A copy and not a link, since a program finds its neighbours from its real path.
            ctx.actions.run_shell(
                inputs = [file],
                outputs = [output],
                arguments = [file.path, output.path],
                command = 'cp "$1" "$2"',
                execution_requirements = {"no-cache": "1"},
                mnemonic = "Stage",
                use_default_shell_env = True,
            )
            outputs.append(output)
    return DefaultInfo(files = depset(outputs))

stage = rule(
    _stage,
    attrs = {
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "From a target to the folder that takes the place of its package.",
        ),
    },
)
