"""The words and phrasings of the sentences. All were written by a language model.

Each list is given as (train, val, test). The three share no entry, but for the barest of the
descriptions, such as "the {colour} {thing}". `word/tag` marks a word that carries meaning, and a
name in braces is filled from the list of that name.
"""

Lists = tuple[str, str, str]

WORDS: dict[str, Lists] = {
    "red": (
        "red reddish scarlet cherry maroon vermilion wine claret carmine rouge",
        "ruby burgundy",
        "crimson cardinal",
    ),
    "blue": (
        "blue bluish navy cerulean ultramarine sky ocean cornflower",
        "sapphire denim",
        "azure cobalt",
    ),
    "green": (
        "green greenish olive mint grassy moss forest viridian avocado",
        "jade leafy",
        "emerald lime",
    ),
    "yellow": (
        "yellow yellowish gold mustard canary saffron sunflower butter",
        "amber banana",
        "golden lemon",
    ),
    "other_colour": (
        """purple pink black white grey brown silver beige magenta striped transparent lilac tan
        mauve ivory peach teal cream""",
        "violet gray turquoise",
        "orange lavender bronze",
    ),
    "box": (
        "box block carton square rectangular boxy cubic cubical rectangle prism slab package case",
        "cuboid chest",
        "cube crate",
    ),
    "cylinder": (
        "cylinder drum pipe round cylindrical circular rounded keg roller tubing tank silo cask",
        "canister tubular",
        "tube barrel",
    ),
    "thing": (
        """pillar one object post thing marker obstacle target structure obelisk monolith mast
        pylon beacon landmark pedestal stake upright stand shape column""",
        "tower item",
        "bollard pole",
    ),
    "other_thing": (
        """sphere cone door wall tree car table person window pyramid ceiling kitchen dog corner
        floor""",
        "ball house lamp",
        "chair ladder roof",
    ),
    "unclear": (
        """tallest biggest smallest second third shortest widest next first last big small same
        taller bigger smaller shorter wider lower darker heavier""",
        "largest thinnest larger thinner",
        "highest tiniest",
    ),
}
"""By their tags."""
ADJECTIVES = frozenset(
    "boxy circular cubic cubical cylindrical rectangular round rounded square tubular".split()
)

PHRASES: dict[str, Lists] = {
    "left": (
        "leftmost/left | left/left | left/left most | far/far left/left | furthest/far left/left",
        "left/left hand",
        "farthest/far left/left | extreme left/left",
    ),
    "right": (
        """rightmost/right | right/right | right/right most | far/far right/right
        | furthest/far right/right""",
        "right/right hand",
        "farthest/far right/right | extreme right/right",
    ),
    "near": (
        "nearest/near | near/near | closer/near | nearby/near | front/front",
        "nearer/near",
        "closest/near",
    ),
    "far": (
        "farthest/far | far/far | further/far | most distant/far | rear/far | back/far",
        "farther/far",
        "furthest/far",
    ),
    "middle": (
        "middle/middle | centre/middle | mid/middle | inner/middle",
        "center/middle",
        "central/middle",
    ),
    "at_left": (
        "on the left/left | to your left/left | furthest/far to the left/left | on my left/left",
        "over to the left/left",
        "on the left/left hand side | at the far/far left/left",
    ),
    "at_right": (
        """on the right/right | to your right/right | furthest/far to the right/right
        | on my right/right""",
        "over to the right/right",
        "on the right/right hand side | at the far/far right/right",
    ),
    "at_near": (
        """nearest/near to you | in front/front | at the front/front | that is nearest/near
        | nearest/near to the start""",
        "standing nearest/near to us",
        "closest/near to me | which is closest/near",
    ),
    "at_far": (
        """farthest/far away | at the back/behind | in the distance/far | farthest/far from you
        | farthest/far from the start""",
        "standing farthest/far off",
        "furthest/far from here | which is furthest/far away",
    ),
    "at_middle": (
        """in the middle/middle | at the centre/middle | right in the middle/middle
        | sitting in the middle/middle""",
        "standing in the center/middle",
        "which is in the middle/middle of the group",
    ),
    "to_left": (
        """left/left of | to the left/left of | just left/left of | lying left/left of
        | that is to the left/left of""",
        "on the left/left of",
        "on the left/left side of | standing left/left of",
    ),
    "to_right": (
        """right/right of | to the right/right of | just right/right of | lying right/right of
        | that is to the right/right of""",
        "on the right/right of",
        "on the right/right side of | standing right/right of",
    ),
    "to_near": (
        """in front/front of | before/front | closer/near than | that is in front/front of
        | right in front/front of | sitting in front/front of | located before/front""",
        "nearer/near than",
        "standing in front/front of | somewhere in front/front of",
    ),
    "to_far": (
        """behind/behind | past/behind | farther/far than | that is behind/behind
        | right behind/behind | sitting behind/behind | placed after/behind
        | at the back/behind of""",
        "further/far back/far than",
        "beyond/behind | standing behind/behind",
    ),
    "more_left": (
        "further/far left/left | more left/left | further/far to the left/left",
        "farther/far left/left | more to the left/left",
        "more leftward/left | farther/far over to the left/left",
    ),
    "more_right": (
        "further/far right/right | more right/right | further/far to the right/right",
        "farther/far right/right | more to the right/right",
        "more rightward/right | farther/far over to the right/right",
    ),
    "more_near": ("closer/near | more near/near", "nearer/near", "somewhat closer/near"),
    "more_far": (
        "further/far | more distant/far | further/far away",
        "farther/far",
        "more remote/far | farther/far off",
    ),
    "between": (
        """between/middle | that is between/middle | in between/middle | sitting between/middle
        | right between/middle""",
        "standing between/middle",
        "which stands between/middle | halfway between/middle",
    ),
    "beside": (
        """next/unclear to | near/near | above/unclear | under/unclear | opposite/unclear
        | closest/near to | closer/near to | by/unclear | farthest/far from""",
        "adjacent/unclear to",
        "beside/unclear | below/unclear",
    ),
    "not": (
        """that is not/not | that isn't/not | which is not/not | other/not than | that's not/not
        | but/not not/not | excluding/not""",
        "that certainly is not/not",
        "which isn't/not | except/not",
    ),
}

DESCRIPTIONS: dict[str, Lists] = {
    "colour": (
        """the {colour} {thing} | the {colour} {shape} | the {thing} that is {colour}
        | the {colour} coloured {thing} | that {colour} {thing} | the {thing} in {colour}
        | the bright {colour} {shape} | the {colour} | the dark {colour} {thing}
        | the {shape} which is {colour} | the {colour} {thing} {not} {no_shape}""",
        "the {thing} coloured {colour} | this {colour} {shape} | the {colour} {thing}",
        "the {thing} painted {colour} | that {colour} {shape} | the {colour} {thing}",
    ),
    "shape": (
        """the {shape} | the only {shape} | the {thing} that is a {shape} | that {shape}
        | the {thing} shaped like a {shape} | the {shape} shaped {thing}""",
        "the {shape} | the single {shape}",
        "the {shape} | the {thing} that looks like a {shape}",
    ),
    "negation": (
        """the {thing} {not} {no_colour} | the {shape} {not} {no_colour}
        | the non/non {no_colour} {shape} | the {thing} {not} a {no_shape}
        | the {thing} {not} the {no_colour} {no_shape}
        | anything but/not the {no_colour} {thing} | the non/non {no_colour} {thing}
        | the {thing} that is neither/not {no_colour} nor/not {no_second}
        | not/not the {no_colour} {thing} but/but the {shape}
        | the {thing} that is not/not {no_colour} but/but {colour}
        | the {thing} {not} {no_colour} or {no_second} | the {shape} {not} the {no_extreme}""",
        "a {thing} {not} {no_colour} | this {shape} {not} {no_colour}",
        """whichever {thing} {not} {no_colour} | that {shape} {not} {no_colour}
        | any {thing} {not} a {no_shape}""",
    ),
    "extreme": (
        """the {extreme} {thing} | the {thing} {at_extreme} | the {extreme} {shape}
        | the {shape} {at_extreme} | the {extreme} | the {extreme} {colour} {thing}""",
        "the {extreme} {thing} | this {shape} {at_extreme}",
        "the {extreme} {thing} | that {thing} {at_extreme} | the {extreme} {shape}",
    ),
    "relation": (
        """the {thing} {relation} the {of_colour} {thing}
        | the {shape} {relation} the {of_colour} {of_shape}
        | the {thing} {relation} the {of_shape} | the {colour} {thing} {relation} the {of_shape}
        | the {thing} {relation} the {of_extreme} {thing}
        | whatever/thing is {relation} the {of_colour} {thing}
        | the {extreme} {thing} {relation} the {of_colour} {of_shape}""",
        "the {thing} {relation} this {of_colour} {thing} | the {shape} {relation} the {of_shape}",
        """the {thing} {relation} that {of_colour} {thing}
        | that {shape} {relation} the {of_colour} {of_shape}
        | a {thing} {relation} the {of_shape}""",
    ),
    "comparative": (
        """the {more_extreme} {shape} | the {more_extreme} of the {two} {shapes}
        | the {shape} that is {more_extreme} | the {thing} {more_extreme}
        | the {more_extreme} {thing} of the {two} | the {more_extreme} of the {shapes}
        | the {thing} {more_relation} than the {of_colour} {of_shape}
        | the {shape} that is {more_relation} than the {of_colour} {thing}""",
        """the {more_extreme} {thing} | the {more_extreme} of these {two} {shapes}
        | the {thing} {more_relation} than this {of_colour} {thing}""",
        """that {more_extreme} {shape} | the {more_extreme} of those {two} {things}
        | whichever {shape} is {more_extreme}
        | a {thing} which is {more_relation} than the {of_colour} {of_shape}""",
    ),
    "between": (
        """the {thing} {between} the {of_colour} {of_shape} and the {and_colour} {and_shape}
        | the {shape} {between} the {of_colour} {thing} and the {and_colour} {thing}
        | the {thing} {between} the {of_colour} and {and_colour} {things}
        | the {thing} {between} the two {of_shapes} | the {thing} {between} {of_colour} and
        {and_colour} | the {thing} {between} the {of_shape} and the {and_colour} {thing}""",
        """the {thing} {between} this {of_colour} {thing} and that {and_colour} {thing}
        | the {thing} {between} the {of_shapes}""",
        """the {thing} {between} the {of_colour} and the {and_colour} {thing}
        | that {shape} {between} the {of_colour} {thing} and the {and_shape}
        | a {thing} {between} both {of_shapes}""",
    ),
    "unknown": (
        """the {other_colour} {thing} | the {other_colour} {shape} | the {other_thing}
        | the {colour} {other_thing} | the {unclear} {thing}
        | the {thing} {beside} the {colour} {shape} | the {unclear} {shape}
        | the {thing} {relation} the {other_thing} | the {unclear} of the two {shapes}
        | the {thing} {unclear} than the {colour} {shape}""",
        """the {other_colour} {thing} | the {other_thing} | the {unclear} {thing}
        | the {thing} {beside} the {colour} {thing}""",
        """the {other_colour} {shape} | the {colour} {other_thing} | the {unclear} {thing}
        | the {thing} {beside} the {shape}""",
    ),
    "vague": ("the {thing} | a {thing} | it | any {thing}", "some {thing}", "that {thing}"),
}

REQUESTS: Lists = (
    """go to {} | fly to {} | approach {} | move toward {} and stop | hover in front/front of {}
    | please go to {} | fly over to {} | take me to {} | navigate to {}
    | get to {} right away | can you fly to {} | could you please approach {}
    | i want you to go to {} | proceed to {} | find {} and stop there | visit {}
    | travel towards {} | drone go to {} now | your target is {} | go and wait at {}
    | let's go to {} | hey drone move to {} thanks | would you mind flying to {}
    | i'd like you to reach {} | stop at {} | park at {} | drift over to {}
    | all right go straight to {} | {} is where i want you | set a course for {}
    | zip over to {} | why don't you go to {} | if you don't mind fly to {}
    | you should fly up to {} | aim for {} | hurry to {} | come to {} | pick {} and go there
    | the destination is {} | move slowly to {} | good morning please fly to {} thank you
    | get close to {} | go right to {} | time to go to {} | locate {} then fly there
    | i need the drone at {} | bring the drone to {} | fly carefully to {}
    | the aim is to reach {} | my choice is {} | look for {} and fly to it
    | search for {} and go there | we need to get to {} | today's mission is {}
    | sail across to {} | rush to {} | wander over to {} | meet me at {} | end up at {}
    | home in on {} | close in on {} | hover at {} | track down {} | shall we go to {}
    | try flying to {} | take off and go to {} | begin by visiting {}
    | please guide the drone to {} | float towards {} when ready | fly straight ahead to {}
    | be a dear and hop over to {} | it would be great if you could reach {} | check out {}
    | choose {} | select {} | of them all pick {} | {} is your goal | you have to reach {}""",
    """steer toward {} | glide over to {} | kindly advance to {} | will you get yourself to {}
    | our goal is {} | dash to {} as soon as you can | hello could you cruise to {}
    | seek out {}""",
    """head for {} | make your way to {} | head over to {} please | how about flying to {}
    | i would love it if you went to {} | continue on to {} and hold there | okay now race to {}
    | position yourself at {} | pay a visit to {} | get going towards {}""",
)
OTHER_SENTENCES: Lists = (
    """don't go to {} | do not fly to {} | avoid {} | stay away from {} | never approach {}
    | what colour is {} | where is {} | is that {} | {} is pretty | i like {} | describe {}
    | paint {} | fly away from {} | crash into {} | fly around {} | fly above {}
    | land on top of {} | ignore {} | yesterday i saw {} | how far away is {}
    | take a photo of {} | knock over {} | {} was moved | who built {} | did you go to {}
    | i went to {} last week | stop going to {} | leave {} | you must not visit {} | pick up {}
    | {} looks heavy | can you see {} | tell me about {} | back off from {} | remove {}
    | there is no need to go to {} | circle {} | forget about {} | hello | what time is it
    | land now | turn around | do a flip | tell me a joke | thank you | the weather is nice
    | go up | fly | stop | how are you | order a pizza | go home | spin
    | i don't want you to go to {} | they sold {} | she found {} | you can't fly to {}
    | escape from {} | we looked at {} | {} fell over | better not approach {} | push {}
    | skip {} | please do not go near {} | don't move toward {} | keep off {} | withdraw from {}
    | how big is {} | they gave us {} | {} is broken | {} has a dent | {} exploded
    | {} stands there | {} was here yesterday | {} belongs to me | {} is off limits
    | {} must be avoided | {} can wait | {} costs a lot | {} is not your target | {} wobbles
    | there is {} | i see {} | this is {} | which is {} | is {} heavy | does {} move
    | are you at {} | have you seen {} | when did you visit {} | why did you fly to {}
    | no flying to {} | you are not allowed to go to {} | the drone flew to {}
    | watch out for {} | hit {} | dodge {} | look at {} | point at {} | count {} | shoot {}""",
    """keep clear of {} | how tall is {} | {} seems old | destroy {} | please don't approach {}
    | we bought {} | good night | what is your battery level | retreat from {}""",
    """steer clear of {} | why is {} there | {} is my favourite | clean {}
    | you shouldn't head for {} | someone painted {} | sing a song | return to base
    | move away from {} | measure {}""",
)
COURTESIES = "please | okay | hey | now | drone | well | thanks and | listen"
"""In training, one of these opens a third of all sentences, so that none marks a request."""
FILLERS = """actually quite really very nice lone sole there here yonder visible waiting resting
    placed situated simply exactly directly slightly somewhat bit spot area position direction
    course way edge part set scene room view lot line row bunch mission job sir quickly gently
    safely soon"""
"""In training, one of these is slipped into half of all sentences, so that strange words pass."""
