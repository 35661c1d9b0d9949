"""DICOM: `files` recognises it, `grouping` sorts files into scans, and `reading` decodes one."""
