"""The one style of component that runs unchanged on every runner.

KFP ships only a function's own source to the step, so each body imports what it uses.
"""

from kfp import dsl

from askahead import __version__

component = dsl.component(
    base_image=f"askahead:{__version__}",
    install_kfp_package=False,
    artifact_previews=False,  # or KFP copies users' rows beside each artifact
)
