"""Options that must not change a result. The corpus runs with them where there is no onnx."""

import ortlet

PARALLEL = {"execution_mode": ortlet.ExecutionMode.ORT_PARALLEL, "intra_op_num_threads": 3}
_ENTRIES_AND_ATTRIBUTES = {
    "profiling": ({}, {"enable_profiling": True}),
    "dumps": ({"debug.dump_nodes": "*"}, {}),
    "parallel": ({}, PARALLEL),
    "no arena": ({}, {"enable_cpu_mem_arena": False}),
    "no pattern": ({}, {"enable_mem_pattern": False}),
    "no reuse": ({}, {"enable_mem_reuse": False}),
    "no prepacking": ({"session.disable_prepacking": "1"}, {}),
    "together": (
        {"session.disable_prepacking": "1", "session.memory_limit": str(1 << 30)},
        {"enable_profiling": True, "enable_cpu_mem_arena": False, "enable_mem_pattern": False, **PARALLEL},
    ),
}
OPTION_SETS = list(_ENTRIES_AND_ATTRIBUTES)


def options_for(name, folder):
    """Whatever the session writes goes to the folder."""
    entries, attributes = _ENTRIES_AND_ATTRIBUTES[name]
    options = ortlet.SessionOptions()
    for key, value in (entries | {"debug.dump_folder": str(folder / "dumps")}).items():
        options.add_session_config_entry(key, value)
    for key, value in (attributes | {"profile_file_prefix": str(folder / "trace")}).items():
        setattr(options, key, value)
    return options
