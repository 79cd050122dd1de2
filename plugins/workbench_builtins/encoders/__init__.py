"""Encoders: pretrained networks that say what each part of a picture is."""
