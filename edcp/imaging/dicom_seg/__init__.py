"""Masks as DICOM Segmentation files, for the viewers and archives of a clinic."""
