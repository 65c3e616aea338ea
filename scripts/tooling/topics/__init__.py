# SPDX-License-Identifier: GPL-2.0
"""One module or package for each topic. See topic.Topic."""
