"""Small scans, written by other libraries than the ones that read them wherever there is one."""

import struct

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from scipy.ndimage import gaussian_filter

SPACING = (0.8, 0.3, 0.2)
NAME, PATIENT_ID, BIRTH = "Zzyzx^Quilla", "MRN8675309", "19610203"


def speckle(shape=(5, 36, 48), seed=0):
    """Smooth enough to survive JPEG, different in every direction, and short of the full range."""
    field = gaussian_filter(np.random.default_rng(seed).normal(size=shape), (0, 1.5, 1.5))
    return np.clip(120 + 40 * field / field.std(), 6, 240).astype(np.uint8)


def blob(shape=(5, 36, 48)):
    """Off centre on every axis, so that any flip shows."""
    mask = np.zeros(shape, bool)
    mask[:2, 4:15, 6:26] = True
    mask[0, 15:20, 6:10] = True
    return mask


def picture(path, array, mode=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(array)
    (image.convert(mode) if mode else image).save(path, **options)
    return path


def itk(path, array, spacing=SPACING, origin=(10.5, -20.25, 3.0), direction=None, compress=False):
    import SimpleITK as sitk  # here, so that the GPU tests run without it

    image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
    image.SetSpacing(spacing[::-1][: image.GetDimension()])
    image.SetOrigin(origin[: image.GetDimension()])
    if direction is not None:
        image.SetDirection(np.ravel(direction).tolist())
    sitk.WriteImage(image, path, compress)
    return path


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def region(box=(0, 0, 47, 35), delta=(0.03, 0.02), form=1, units=3):
    corners = (f"RegionLocation{corner}" for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
    return item(
        RegionSpatialFormat=form,
        RegionDataType=1,
        PhysicalUnitsXDirection=units,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaY=delta[0],
        PhysicalDeltaX=delta[1],
        **dict(zip(corners, box, strict=True)),
    )


def dataset(array, photometric="MONOCHROME2", bits=None, **tags):
    header = item(
        SOPClassUID=uid.UltrasoundImageStorage,
        SeriesInstanceUID="1.2.3.4",
        Modality="US",
        PatientName=NAME,
        PatientID=PATIENT_ID,
        PatientBirthDate=BIRTH,
    )
    header.set_pixel_data(array, photometric, bits or 8 * array.itemsize)
    header.update(tags)
    return header


def save(path, header):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, header, enforce_file_format=True)
    return path


def dicom(path, array, photometric="MONOCHROME2", bits=None, **tags):
    return save(path, dataset(array, photometric, bits, **tags))


def series(folder, volume, order=None, **tags):
    """Names and instance numbers are shuffled: only the positions give the order."""
    order = np.random.default_rng(1).permutation(len(volume)) if order is None else order
    for number, plane in enumerate(order):
        place = {
            "ImagePositionPatient": [10.5, -20.25, round(3 + SPACING[0] * plane, 4)],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": list(SPACING[1:]),
        }
        name = f"{tags.get('SeriesInstanceUID', 'IM')}.{number}"
        dicom(folder / name, volume[plane], InstanceNumber=number + 1, **(place | tags))
    return folder


def enhanced(path, volume, order=None):
    order = list(range(len(volume))) if order is None else order
    frames = [
        item(PlanePositionVolumeSequence=[item(ImagePositionVolume=[0, 0, SPACING[0] * plane])])
        for plane in order
    ]
    measures = item(PixelSpacing=list(SPACING[1:]), SliceThickness=3)
    return dicom(
        path,
        volume[order],
        SOPClassUID=uid.EnhancedUSVolumeStorage,
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures])],
        PerFrameFunctionalGroupsSequence=frames,
    )


def kretz(voxels, pitch_mm, changes=()):
    """A Cartesian Kretz file; ``changes`` adds or replaces items, and removes those set to None."""
    items = {
        (0x0110, 2): NAME.encode(),
        **{(0xC000, n + 1): struct.pack("<H", size) for n, size in enumerate(voxels.shape[::-1])},
        (0xC100, 1): struct.pack("<d", pitch_mm / 1000),
        (0xABCD, 7): b"odd",
        (0xD000, 1): voxels.tobytes(),
    } | dict(changes)
    return b"KRETZFILE 1.0   " + b"".join(
        struct.pack("<HHI", *tag, len(value)) + value
        for tag, value in items.items()
        if value is not None
    )
