"""Writes resnet.tir and weights.npz, with an input and PyTorch's answer to it. See docs/models.md."""

import numpy as np
import timm
import torch
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
image = torch.rand(1, 3, 224, 224)
with torch.no_grad():
    np.save("x.npy", image.numpy())
    np.save("want.npy", model(image).numpy())
    module = from_exported_program(torch.export.export(model, (image,)), keep_params_as_input=True)

module, weights = relax.frontend.detach_params(module)
module = relax.transform.DecomposeOpsForInference()(module)
module = relax.get_pipeline("zero")(module)

names = [getattr(p, "name_hint", None) or p.name for p in module["main"].params[1:]]
np.savez("weights.npz", **{name: w.numpy() for name, w in zip(names, weights["main"])})
with open("resnet.tir", "w") as file:
    file.write(module.script(show_meta=True))
