from pydantic import BaseModel
from segtrain.base.clock import *
class FeatureSettings(BaseModel):
    sample_rate:int=16000
    window:str="hamming"
    window_ms:float=25
    hop_ms:float=10
    filters:int=26
    cepstra:int=13
    low_hz:float=0
    high_hz:float|None=None
    preemphasis:float=.97
    deltas:int=2
    normalise:bool=True
    @property
    def clock(self): return Clock(self.sample_rate,to_samples(self.window_ms/1000,self.sample_rate),to_samples(self.hop_ms/1000,self.sample_rate))
