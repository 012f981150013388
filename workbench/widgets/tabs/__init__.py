"""The views under a panel or a study. To add one, subclass `tab.Tab` and list it here."""

from .search import EffectsTab, HeatMapTab, TrialsTab
from .tab import Tab

STUDY_TABS: tuple[type[Tab], ...] = (TrialsTab, HeatMapTab, EffectsTab)
PANEL_TABS: tuple[type[Tab], ...] = (*STUDY_TABS,)
