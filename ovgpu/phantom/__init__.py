"""Synthetic transvaginal scans whose truth is known."""
