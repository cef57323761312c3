"""This checkout, as a reduction sees it."""

from functools import cache

from tests.distributions import ROOT

from ortlet_full.reduce import tree
from ortlet_full.reduce.catalog import Catalog
from ortlet_full.reduce.manifest import Manifest

PACKAGE, KERNELS = ROOT / tree.PACKAGE, ROOT / tree.KERNELS
MANIFEST, CATALOG = Manifest(ROOT), Catalog(PACKAGE)


@cache
def kept_for(operator, types=frozenset(), without=frozenset(), requested=()):
    """The native parts of a build for one operator."""
    without |= MANIFEST.unrequested(requested)
    return tree.select(PACKAGE, MANIFEST, CATALOG, {operator}, types=types, without=without)[1]
