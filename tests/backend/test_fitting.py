from ovgpu.backend import fitting


def test_loading_cuml_leaves_cupy_on_its_memory_pool(gpu, monkeypatch):
    cuda = gpu.xp.cuda
    pool = cuda.get_allocator()
    monkeypatch.setattr(fitting, "import_module", lambda _: cuda.set_allocator(None))

    assert fitting.fitting_device("gpu") == ("gpu", "")
    assert cuda.get_allocator() == pool
