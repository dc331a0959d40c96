from .campaign.audit import audit as audit
from .campaign.classify import classify as classify
from .campaign.count import count as count
from .campaign.fine_tune import fine_tune as fine_tune
from .campaign.inspect import inspect as inspect
from .campaign.select import select as select
from .campaign.train import train as train
from .core.errors import InputError as InputError
from .core.messages import show_messages as show_messages
from .core.models.classifier import Classifier as Classifier
from .core.particles.particle_set import ParticleSet as ParticleSet
from .core.particles.store import save_particles as save_particles
from .imaging.reconstruct import reconstruct as reconstruct
from .imaging.segment import segment as segment
from .io.downloads import download as download
from .io.label_files import attach_labels as attach_labels
from .io.reader import read_particles as read_particles
from .labelling.widget import label as label
from .plots.gallery import unfamiliar_gallery as unfamiliar_gallery
from .plots.spectra import plot_counts as plot_counts
from .registry.store import load_model as load_model
from .registry.store import save_model as save_model
from .simulate.examples import simulate_particles as simulate_particles

__version__: str
