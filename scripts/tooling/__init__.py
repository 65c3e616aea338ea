# SPDX-License-Identifier: GPL-2.0
"""Assemble, build, boot and check the Tollfree branch."""
