"""The views under a panel or a study. To add one, subclass `tab.Tab` and list it here."""

from .assembly import AssemblyTab
from .edits import EditsTab
from .layout import LayoutTab
from .output import OutputTab
from .profile import ProfileTab
from .roofline import RooflineTab
from .search import EffectsTab, HeatMapTab, TrialsTab
from .sizes import SizesTab
from .tab import Tab
from .text import BuildTab, SourceTab

STUDY_TABS: tuple[type[Tab], ...] = (TrialsTab, HeatMapTab, EffectsTab)
PANEL_TABS: tuple[type[Tab], ...] = (
    *STUDY_TABS,
    *(OutputTab, SizesTab, RooflineTab, ProfileTab, EditsTab, LayoutTab),
    *(SourceTab, BuildTab, AssemblyTab),
)
