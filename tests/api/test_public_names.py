"""onnxruntime's public names beside ortlet's. Each that is left out has its reason."""

import inspect

import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state
from tests.api.processes import python

import ortlet

LEFT_OUT = {
    "native providers and their devices; ortlet's providers are Python classes": """
        OrtDeviceVendorId OrtEpAssignedNode OrtEpAssignedSubgraph OrtEpDevice OrtExecutionProviderDevicePolicy
        OrtHardwareDevice OrtHardwareDeviceType OrtMemoryInfoDeviceType OrtSyncStream copy_tensors cuda_version
        get_ep_devices print_debug_info register_execution_provider_library unregister_execution_provider_library
        InferenceSession.create_ortvalue_from_shape_and_type InferenceSession.get_input_epdevices
        InferenceSession.get_provider_graph_assignment_info InferenceSession.get_tuning_results
        InferenceSession.release_captured_graph InferenceSession.set_ep_dynamic_options
        InferenceSession.set_tuning_results OrtMemoryInfo.create_v2 SessionOptions.add_provider
        SessionOptions.add_provider_for_devices SessionOptions.has_providers
        SessionOptions.set_provider_selection_policy SessionOptions.set_provider_selection_policy_delegate
        SparseTensor.to_cuda""",
    "models that are compiled for such a provider": """
        ModelCompiler ModelPackage ModelPackageComponentContext ModelPackageContext ModelPackageOptions
        ModelPackageWriteMode OrtCompileApiFlags OrtEpContextData OrtEpContextDataBuffer OrtExternalInitializerInfo
        SessionOptions.clear_ep_context_data_read_func SessionOptions.set_ep_context_data_read_func""",
    "LoRA's own file format; an adapter's tensors can be fed as inputs": """
        AdapterFormat LoraAdapter RunOptions.add_active_adapter""",
    "training": """
        has_collective_ops IOBinding.get_outputs_as_ortvaluevector InferenceSession.run_with_ortvaluevector""",
    "the log goes to `logging`, whose handlers do this": "set_default_logger_callback",
    "loading is Python, which Ctrl-C stops": "SessionOptions.set_load_cancellation_flag",
    "Python has no way to make such a tensor": "SparseTensor.as_blocksparse_view",
    "the inner class of IOBinding, and a leftover of importing": "SessionIOBinding import_capi_exception",
}


def public_names(package):
    for name, member in inspect.getmembers(package):
        if name[0] != "_" and not inspect.ismodule(member):
            yield name
            if inspect.isclass(member) and not hasattr(member, "__members__") and hasattr(ortlet, name):
                yield from (f"{name}.{inner}" for inner in dir(member) if inner[0] != "_")


def test_every_name_is_there_or_has_its_reason():
    ours = python("""
        import sys, ortlet
        from tests.api.test_public_names import public_names
        ortlet.compat.install()
        print(*public_names(sys.modules["onnxruntime"]))
    """)
    assert set(public_names(onnxruntime)) - set(ours.split()) == set(" ".join(LEFT_OUT.values()).split())


@pytest.mark.parametrize("name", [name for name in ortlet.__all__ if hasattr(getattr(ortlet, name), "__members__")])
def test_enumerations_have_onnxruntimes_numbers(name):
    ours, theirs = (getattr(package, name).__members__ for package in (ortlet, onnxruntime))
    assert {key: int(value) for key, value in ours.items()} == {key: int(value) for key, value in theirs.items()}


def test_every_exception_can_be_imported():
    names = [
        name for name, kind in vars(onnxruntime_pybind11_state).items() if BaseException in getattr(kind, "__mro__", ())
    ]
    printed = python(f"""
        import ortlet
        ortlet.compat.install()
        from onnxruntime.capi.onnxruntime_pybind11_state import {", ".join(names)}
        print(issubclass(NotImplemented, ortlet.OrtletError))
    """)
    assert printed.split() == ["True"]
