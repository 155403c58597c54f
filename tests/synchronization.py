"""Recording, on the CPU, the operations that would make the host wait for a GPU."""

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

HOST_TRANSFERS = {"item", "tolist", "numpy", "cpu", "__bool__", "__int__", "__float__", "new_tensor"}
DATA_DEPENDENT_SHAPES = {"nonzero", "masked_select", "_unique2", "unique_dim", "_coalesce"}


class TransferRecorder(TorchFunctionMode):
    """Records reads of a tensor's values, and blocking copies of host data."""

    def __init__(self, operations):
        super().__init__()
        self.operations = operations

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        if name in ("__getitem__", "__setitem__"):
            indices = args[1] if isinstance(args[1], tuple) else [args[1]]
            if any(isinstance(index, list | np.ndarray) for index in indices):
                self.operations.append("index on the host")
        elif name in HOST_TRANSFERS:
            self.operations.append(name)
        return function(*args, **kwargs or {})


class ShapeRecorder(TorchDispatchMode):
    """Records the operators whose output shape depends on values, in the backward pass too."""

    def __init__(self, operations):
        super().__init__()
        self.operations = operations

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        is_masking = name == "index" and any(index is not None and index.dtype == torch.bool for index in args[1])
        if is_masking or name in DATA_DEPENDENT_SHAPES:
            self.operations.append(name)
        return function(*args, **kwargs or {})


def record_synchronizations(function):
    operations = []
    with TransferRecorder(operations), ShapeRecorder(operations):
        function()
    return operations
